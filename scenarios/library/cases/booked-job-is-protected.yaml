# j0008 lies wholly on a node that its parent has booked, so it is funded there.
now: 2026-10-09T14:30:00Z
nodes:
  - {id: n00, gpus: 8}
  - {id: n01, gpus: 8}
budgets:
  - {id: P, share: 1}
  - {id: b0, share: 1, parent: P, used_gpu_hours: 43.002}
  - {id: b2, share: 1, parent: P, used_gpu_hours: 89.002}
  - {id: b3, share: 2}
bookings:
  - {id: k0, budget: P, start: 2026-10-09T13:00:00Z, end: 2026-10-09T19:00:00Z, nodes: [n01]}
policy: {lookback: 86400}
jobs:
  - {id: j0000, roles: [{name: r0, gpus_per_instance: 4}, {name: r1, gpus_per_instance: 2, instances: 2}], budget: b2, run: {started_at: 2026-10-09T13:00:00Z, nodes: [n01, n00, n00], protected_until: 2026-10-09T13:00:00Z}}
  - {id: j0005, gpus_per_instance: 2, instances: 3, budget: b0, run: {started_at: 2026-10-09T14:00:00Z, nodes: [n00, n00, n01], protected_until: 2026-10-09T14:00:00Z}}
  - {id: j0008, gpus_per_instance: 4, budget: b2, min_runtime: 7200}
expect:
  start: [j0008]
  protected: {j0008: '2026-10-09T16:30:00Z'}
  rights:
    booked_gpus: 4
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 1705696
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
