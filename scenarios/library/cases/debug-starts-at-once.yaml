# The cluster is full of work that is within its budget but past its window.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 4}
budgets:
  - {id: a, share: 9, used_gpu_hours: 100}
  - {id: b, share: 1, used_gpu_hours: 60}
jobs:
  - {id: a0, budget: a, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: a1, budget: a, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: a2, budget: a, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: a3, budget: a, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: debug, budget: b, gpus_per_instance: 1, min_runtime: 10m}
expect:
  start: [debug]
  preempt: 1
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 1
    floor_gpus: 3
    share_gpus: 0
  objective: 4702136
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
