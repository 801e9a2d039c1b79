# One node is free, and it needs two.
now: 2026-10-09T12:00:00Z
nodes: [{id: "n[1-3]", gpus: 8}]
budgets: [{id: a, share: 1}]
jobs:
  - {id: other, instances: 2, gpus_per_instance: 8, run: {started_at: 2026-10-09T00:00:00Z, protected_until: 2030-01-01T00:00:00Z, nodes: [n1, n2]}}
  - {id: train, budget: a, gpus_per_instance: 8, min_runtime: 4h, instances: 3, min_instances: 2}
expect:
  start: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 128
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
