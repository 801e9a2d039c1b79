# Small jobs must not keep renewing the protection that keeps a deserving gang out; short work fills the gap.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: small, share: 1, used_gpu_hours: 2400}
  - {id: big, share: 1}
jobs:
  - {id: s1, budget: small, gpus_per_instance: 8, min_runtime: 2h, run: {started_at: '2026-10-09T11:00:00Z', nodes: [n1]}}
  - {id: s2, budget: small, gpus_per_instance: 8, min_runtime: 3h, run: {started_at: '2026-10-09T11:00:00Z', nodes: [n2]}}
  - {id: s3, budget: small, gpus_per_instance: 8, min_runtime: 4h, run: {started_at: '2026-10-09T11:00:00Z', nodes: [n3]}}
  - {id: long, budget: small, gpus_per_instance: 8, min_runtime: 8h, submitted_at: '2026-10-09T09:00:00Z'}
  - {id: short, budget: small, gpus_per_instance: 8, min_runtime: 30m}
  - {id: gang, budget: big, instances: 4, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z'}
expect:
  start: [short]
  preempt: []
  reserved: {gang: '2026-10-09T15:00:00Z'}
  rights:
    booked_gpus: 0
    turns: [false]
    debug_jobs: 0
    floor_gpus: 16
    share_gpus: 0
  objective: 22391456
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
