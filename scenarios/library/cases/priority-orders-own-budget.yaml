# A team's urgent job displaces its own unprotected one.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: routine, budget: lab, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: urgent, budget: lab, gpus_per_instance: 8, min_runtime: 1h, priority: 1}
expect:
  start: [urgent]
  preempt: [routine]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 0
  objective: 9207096
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
