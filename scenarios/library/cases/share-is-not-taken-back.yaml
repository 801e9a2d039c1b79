# An hour later the gang wants its nodes again, and the small job is past its protection.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-16]', gpus: 8}
budgets:
  - {id: a, share: 1, used_gpu_hours: 364}
  - {id: b, share: 1, used_gpu_hours: 8}
jobs:
  - {id: g1, budget: a, instances: 8, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1, n2, n3, n4, n5, n6, n7, n8]}}
  - {id: g2, budget: a, instances: 8, gpus_per_instance: 8, min_runtime: 1h, restarts: 1, submitted_at: '2026-10-08T12:00:00Z', queued_at: '2026-10-09T10:55:00Z'}
  - {id: small, budget: b, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T10:55:00Z', nodes: [n9]}}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 72
    share_gpus: 0
  objective: 106159088
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
