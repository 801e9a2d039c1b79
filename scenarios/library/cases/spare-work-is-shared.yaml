# One node is free. The team that runs no spare work gets it, though its job is younger.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: a, share: 1}
  - {id: b, share: 1}
jobs:
  - {id: a1, budget: a, gpus_per_instance: 8, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: a2, budget: a, gpus_per_instance: 8, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: a3, budget: a, gpus_per_instance: 8, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: a4, budget: a, gpus_per_instance: 8, submitted_at: '2026-10-08T12:00:00Z'}
  - {id: b1, budget: b, gpus_per_instance: 8}
expect:
  start: [b1]
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 256
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
