# A small team calls everything a debug job: 8 GPUs of it jump the queue, and no more.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: big, share: 9}
  - {id: small, share: 1, used_gpu_hours: 500}
jobs:
  - {id: b1, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: b2, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: b3, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: b4, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n4]}}
  - {id: d00, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d01, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d02, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d03, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d04, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d05, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d06, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d07, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d08, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d09, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d10, budget: small, gpus_per_instance: 2, min_runtime: 10m}
  - {id: d11, budget: small, gpus_per_instance: 2, min_runtime: 10m}
expect:
  start: 4
  preempt: 1
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 4
    floor_gpus: 24
    share_gpus: 0
  objective: 37563096
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
