# The team that is behind takes the room, and the victim does not take it back.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: a, share: 3, used_gpu_hours: 600}
  - {id: b, share: 5, used_gpu_hours: 168}
jobs:
  - {id: a1, budget: a, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: b1, budget: b, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: b2, budget: b, gpus_per_instance: 4, min_runtime: 1h}
expect:
  start: [b2]
  preempt: [a1]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 1
    share_gpus: 4
  objective: 6891115
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
