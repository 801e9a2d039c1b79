# It loses one of four nodes, and is still above its minimum.
now: 2026-10-09T12:00:00Z
nodes: [{id: n1, gpus: 8, state: down}, {id: "n[2-4]", gpus: 8}]
budgets: [{id: a, share: 1}]
jobs:
  - {id: train, budget: a, gpus_per_instance: 8, min_runtime: 4h, instances: 4, min_instances: 2, run: {started_at: 2026-10-09T11:00:00Z, nodes: [n1, n2, n3, n4]}}
expect:
  preempt: []
  resize: [train]
  sizes: {train: 3}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 16
    share_gpus: 0
  objective: 31717288
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
