# The victim gets its ten minutes.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: ahead, share: 1, used_gpu_hours: 800}
  - {id: behind, share: 1}
jobs:
  - {id: train, budget: ahead, gpus_per_instance: 8, min_runtime: 1h, notice: 10m, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: new, budget: behind, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [new]
  preempt: [train]
  after:
    new: [train]
  stop_at: {train: '2026-10-09T12:10:00Z'}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 10819896
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
