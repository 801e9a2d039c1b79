# Only the second spine has four nodes free.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'a[1-4]', gpus: 8, labels: {spine: a}}
  - {id: 'b[1-4]', gpus: 8, labels: {spine: b}}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: held, budget: lab, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [a1]}}
  - {id: train, budget: lab, instances: 4, gpus_per_instance: 8, min_runtime: 1h, within: spine}
expect:
  start: [train]
  nodes:
    train: [b1, b2, b3, b4]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 1
    share_gpus: 32
  objective: 44891271
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
