# A job within its share once its own lower priority is gone takes that room, and a node that another team holds beyond its floor.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'g[1-4]', gpus: 8}
budgets:
  - {id: a, share: 1}
  - {id: b, share: 1}
jobs:
  - {id: alow, budget: a, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', priority: 0, run: {started_at: '2026-10-09T02:00:00Z', nodes: [g1]}}
  - {id: b2, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', run: {started_at: '2026-10-09T02:00:00Z', nodes: [g2]}}
  - {id: b3, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', run: {started_at: '2026-10-09T02:00:00Z', nodes: [g3]}}
  - {id: b4, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', run: {started_at: '2026-10-09T02:00:00Z', nodes: [g4]}}
  - {id: ahigh, budget: a, gpus_per_instance: 8, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z', priority: 9}
expect:
  start: [ahigh]
  preempt: 2
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 24
    share_gpus: 8
  objective: 40105184
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
