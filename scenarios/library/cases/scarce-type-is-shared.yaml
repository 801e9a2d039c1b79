# Idle T4s do not make up for the B200s that one team holds.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8, gpu_type: B200}
  - {id: 't[1-12]', gpus: 8, gpu_type: T4}
budgets:
  - {id: a, share: 1, used_gpu_hours: 5376}
  - {id: b, share: 1, used_gpu_hours: 5400}
jobs:
  - {id: a1, budget: a, instances: 2, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [B200], run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1, n2]}}
  - {id: a2, budget: a, instances: 2, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [B200], run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3, n4]}}
  - {id: b1, budget: b, instances: 4, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [T4], run: {started_at: '2026-10-08T12:00:00Z', nodes: [t1, t2, t3, t4]}}
  - {id: b2, budget: b, instances: 2, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [B200]}
expect:
  start: [b2]
  preempt: 1
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 48
    share_gpus: 16
  objective: 75610656
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
