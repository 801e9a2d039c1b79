# A 1% team asks for the whole cluster for 8 hours: a day's wait has not paid for that.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: big, share: 99, used_gpu_hours: 500}
  - {id: small, share: 1, used_gpu_hours: 40}
jobs:
  - {id: b1, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: b2, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: b3, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: b4, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n4]}}
  - {id: whole, budget: small, instances: 4, gpus_per_instance: 8, min_runtime: 8h, submitted_at: '2026-10-08T12:00:00Z'}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 24
    share_gpus: 0
  objective: 43305952
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
