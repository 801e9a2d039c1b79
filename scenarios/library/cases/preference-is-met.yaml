# One spine can hold the job, so it lies there.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'a[1-2]', gpus: 8, labels: {spine: a}}
  - {id: 'b[1-3]', gpus: 8, labels: {spine: b}}
  - {id: 'c[1-2]', gpus: 8, labels: {spine: c}}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: train, budget: lab, instances: 3, gpus_per_instance: 8, min_runtime: 1h, prefer_within: [spine]}
expect:
  start: [train]
  nodes:
    train: [b1, b2, b3]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 24
  objective: 32536488
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
