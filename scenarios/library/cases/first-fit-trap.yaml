# Free GPUs are 2, 1 and 1. Both jobs fit only if the pair of singles leaves the 2 alone.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-3]', gpus: 4}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: h1, budget: lab, gpus_per_instance: 2, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n1]}}
  - {id: h2, budget: lab, gpus_per_instance: 3, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n2]}}
  - {id: h3, budget: lab, gpus_per_instance: 3, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n3]}}
  - {id: singles, budget: lab, instances: 2, gpus_per_instance: 1, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z'}
  - {id: double, budget: lab, gpus_per_instance: 2, min_runtime: 1h}
expect:
  start: [singles, double]
  preempt: []
  rights:
    booked_gpus: 0
    turns: [true]
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 4
  objective: 16268244
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
