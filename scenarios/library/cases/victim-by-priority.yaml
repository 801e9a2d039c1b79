# Of a team's like jobs the lowest priority is stopped, though it would lose the most work.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'g[1-4]', gpus: 8}
budgets:
  - {id: a, share: 3}
  - {id: b, share: 1}
jobs:
  - {id: low, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', priority: 1, restart_cost: 20m, run: {started_at: '2026-10-09T02:00:00Z', nodes: [g2]}}
  - {id: top, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', priority: 1000, run: {started_at: '2026-10-09T02:00:00Z', nodes: [g1]}}
  - {id: high2, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', priority: 500, run: {started_at: '2026-10-09T02:00:00Z', nodes: [g3]}}
  - {id: high3, budget: b, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', priority: 500, run: {started_at: '2026-10-09T02:00:00Z', nodes: [g4]}}
  - {id: new, budget: a, gpus_per_instance: 8, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z'}
expect:
  start: [new]
  preempt: [low]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 8
  objective: 41641184
  bound: 41743584
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
