# A gang has waited a day while its team's younger jobs passed it.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: s1, budget: lab, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-09T06:00:00Z', run: {started_at: '2026-10-09T08:00:00Z', nodes: [n1]}}
  - {id: s2, budget: lab, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-09T06:00:00Z', run: {started_at: '2026-10-09T08:00:00Z', nodes: [n2]}}
  - {id: s3, budget: lab, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-09T06:00:00Z', run: {started_at: '2026-10-09T08:00:00Z', nodes: [n3]}}
  - {id: s4, budget: lab, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-09T06:00:00Z', run: {started_at: '2026-10-09T08:00:00Z', nodes: [n4]}}
  - {id: gang, budget: lab, instances: 2, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z'}
expect:
  start: [gang]
  preempt: 2
  rights:
    booked_gpus: 0
    turns: [true]
    debug_jobs: 0
    floor_gpus: 16
    share_gpus: 0
  objective: 40105184
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
