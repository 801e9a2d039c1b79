# 28 of 32 GPUs are free and the rest protected: no rank starts, and the gang gets its date.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-8]', gpus: 4}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: held, budget: lab, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n1]}}
  - {id: train, budget: lab, instances: 8, gpus_per_instance: 4, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z'}
expect:
  start: []
  preempt: []
  reserved: {train: '2026-10-09T12:50:00Z'}
  rights:
    booked_gpus: 0
    turns: [false]
    debug_jobs: 0
    floor_gpus: 4
    share_gpus: 0
  objective: 6037148
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
