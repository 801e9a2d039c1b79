# j0005 may not displace the jobs of its own leaf that are ahead of it. The engines and the verifier agree.
now: 2026-10-10T04:00:20Z
nodes:
  - {id: n00, gpus: 8}
  - {id: n01, gpus: 8}
budgets:
  - {id: b0, share: 5}
  - {id: b1, share: 2}
policy: {patience: 21600}
jobs:
  - {id: j0005, submitted_at: 2026-10-09T11:55:05Z, gpus_per_instance: 8, budget: b0, min_runtime: 600}
  - {id: j0009, gpus_per_instance: 2, budget: b0, min_runtime: 28800, priority: 5, run: {started_at: 2026-10-09T12:00:00Z, nodes: [n00], protected_until: 2026-10-09T20:00:00Z}}
  - {id: j0013, gpus_per_instance: 3, instances: 2, budget: b0, priority: 2, expedite: true, run: {started_at: 2026-10-09T16:10:00Z, nodes: [n01, n01], protected_until: 2026-10-09T17:10:00Z}}
  - {id: j0020, submitted_at: 2026-10-09T19:38:56Z, gpus_per_instance: 8, budget: b1, min_runtime: 600}
expect:
  start: [j0020]
  preempt: [j0009]
  migrate: []
  rights:
    booked_gpus: 0
    turns: [false, true]
    debug_jobs: 1
    floor_gpus: 6
    share_gpus: 0
  objective: 17955618
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
