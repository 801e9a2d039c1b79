# A 10% team earns a 32-GPU hour in 10 hours, and has waited 24.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: big, share: 9, used_gpu_hours: 500}
  - {id: small, share: 1, used_gpu_hours: 400}
jobs:
  - {id: b1, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n1]}}
  - {id: b2, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n2]}}
  - {id: b3, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n3]}}
  - {id: b4, budget: big, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n4]}}
  - {id: whole, budget: small, instances: 4, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z'}
expect:
  start: []
  preempt: []
  reserved: {whole: '2026-10-09T12:50:00Z'}
  rights:
    booked_gpus: 0
    turns: [false]
    debug_jobs: 0
    floor_gpus: 24
    share_gpus: 0
  objective: 43297568
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
