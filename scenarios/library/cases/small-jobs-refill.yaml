# A large job of high priority is not put back by its own team's later small ones.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: g1, gpus: 8}
budgets:
  - {id: a, share: 1}
jobs:
  - {id: s0, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:40:00Z', run: {started_at: '2026-10-09T11:40:00Z', nodes: [g1]}}
  - {id: s1, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:40:00Z', run: {started_at: '2026-10-09T11:40:00Z', nodes: [g1]}}
  - {id: s2, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:40:00Z', run: {started_at: '2026-10-09T11:40:00Z', nodes: [g1]}}
  - {id: s3, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:40:00Z', run: {started_at: '2026-10-09T11:40:00Z', nodes: [g1]}}
  - {id: s4, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:40:00Z', run: {started_at: '2026-10-09T11:40:00Z', nodes: [g1]}}
  - {id: s5, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:40:00Z', run: {started_at: '2026-10-09T11:40:00Z', nodes: [g1]}}
  - {id: new0, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z'}
  - {id: new1, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z'}
  - {id: new2, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z'}
  - {id: new3, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z'}
  - {id: big, budget: a, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z', priority: 9}
expect:
  start: []
  reserved: {big: '2026-10-09T12:40:00Z'}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 6
    share_gpus: 0
  objective: 8441322
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
