# A user is at her limit, so nobody is stopped for her array.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: held, budget: lab, gpus_per_instance: 8, min_runtime: 1h, limits: [qos], run: {started_at: '2026-10-09T11:50:00Z', nodes: [n1]}}
  - {id: spare, gpus_per_instance: 8, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: t0, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t1, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t2, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t3, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t4, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t5, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t6, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
  - {id: t7, budget: lab, gpus_per_instance: 1, min_runtime: 1h, limits: [qos]}
limits:
  - {id: qos, max_gpus: 8}
expect:
  start: []
  preempt: []
  reasons: {t0: limit}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 0
  objective: 12074360
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
