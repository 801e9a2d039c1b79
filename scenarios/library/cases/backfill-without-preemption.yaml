# Time limits give the gang a date, and only the job that ends by then goes first.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: held, budget: lab, gpus_per_instance: 8, min_runtime: 1h, time_limit: 4h, run: {started_at: '2026-10-09T11:00:00Z', nodes: [n1]}}
  - {id: gang, budget: lab, instances: 2, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z', time_limit: 1d}
  - {id: long, budget: lab, gpus_per_instance: 4, min_runtime: 1h, time_limit: 8h}
  - {id: short, budget: lab, gpus_per_instance: 4, min_runtime: 1h, time_limit: 2h}
policy: {reclaim: false}
expect:
  start: [short]
  preempt: []
  reserved: {gang: '2026-10-09T15:00:00Z'}
  rights:
    booked_gpus: 0
    turns: [false]
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 4
  objective: 17169364
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
