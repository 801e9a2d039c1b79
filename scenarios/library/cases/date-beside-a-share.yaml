# A new date must keep the rule share. The plan keeps every rule.
now: 2026-10-09T21:20:50Z
nodes:
  - {id: n00, gpus: 8}
  - {id: n01, gpus: 8}
budgets:
  - {id: b0, share: 2}
  - {id: b1, share: 5, used_gpu_hours: 52.844}
  - {id: b2, share: 5}
  - {id: b3, share: 1}
policy: {patience: 7200}
jobs:
  - {id: j0003, roles: [{name: r0, gpus_per_instance: 0}, {name: r1, gpus_per_instance: 1, instances: 2}, {name: r2, gpus_per_instance: 1}], budget: b2, min_runtime: 600, run: {started_at: 2026-10-09T15:28:00Z, nodes: [n01, n00, n00, n00], protected_until: 2026-10-09T15:38:00Z}}
  - {id: j0026, gpus_per_instance: 2, instances: 2, budget: b1, min_runtime: 3600, queued_at: 2026-10-09T18:20:30Z}
  - {id: j0027, gpus_per_instance: 1, budget: b0, min_runtime: 7200, run: {started_at: 2026-10-09T16:20:20Z, nodes: [n00], protected_until: 2026-10-09T18:20:20Z}}
  - {id: j0032, roles: [{name: r0, gpus_per_instance: 2}, {name: r1, gpus_per_instance: 8}], budget: b2, min_runtime: 28800}
  - {id: j0034, roles: [{name: r0, gpus_per_instance: 1}, {name: r1, gpus_per_instance: 8}, {name: r2, gpus_per_instance: 2}], budget: b3, min_runtime: 3600, reservation: {start_by: 2026-10-09T21:20:50Z, nodes: [n00, n01, n00]}}
  - {id: j0035, roles: [{name: r0, gpus_per_instance: 1}, {name: r1, gpus_per_instance: 1}], budget: b2, min_runtime: 7200, run: {started_at: 2026-10-09T19:20:50Z, nodes: [n00, n00], protected_until: 2026-10-09T21:20:50Z}}
expect:
  start: [j0026, j0034]
  preempt: [j0003, j0035]
  migrate: []
  rights:
    booked_gpus: 0
    turns: [true]
    debug_jobs: 0
    floor_gpus: 1
    share_gpus: 4
  objective: 15746820
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
