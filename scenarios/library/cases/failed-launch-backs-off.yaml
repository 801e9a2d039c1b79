# A job that keeps failing to launch does not win every epoch.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: flaky, budget: lab, gpus_per_instance: 8, min_runtime: 1h, priority: 9, not_before: '2026-10-09T12:10:00Z'}
  - {id: fine, budget: lab, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [fine]
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 8
  objective: 10845496
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
