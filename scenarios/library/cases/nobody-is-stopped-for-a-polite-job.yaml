# Nothing is stopped for j0016, which has preempts: false. The plan keeps every rule.
now: 2026-10-09T16:09:20Z
nodes:
  - {id: n00, gpus: 8}
budgets:
  - {id: b0, share: 5}
jobs:
  - {id: j0001, gpus_per_instance: 4, budget: b0, min_runtime: 7200}
  - {id: j0010, gpus_per_instance: 1, run: {started_at: 2026-10-09T14:42:20Z, nodes: [n00], protected_until: 2026-10-09T14:42:20Z}}
  - {id: j0016, gpus_per_instance: 1, instances: 4, budget: b0, min_runtime: 600, preempts: false, reservation: {start_by: 2026-10-09T21:22:20Z, nodes: [n00, n00, n00, n00]}}
expect:
  start: [j0001, j0016]
  preempt: [j0010]
  migrate: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 1
    floor_gpus: 0
    share_gpus: 4
  objective: 10845096
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
