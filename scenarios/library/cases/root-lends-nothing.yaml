# Under a single root, a team that has overspent is still over budget.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: root, share: 1}
  - {id: a, share: 1, parent: root, used_gpu_hours: 700}
  - {id: b, share: 1, parent: root}
jobs:
  - {id: extra, budget: a, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [extra]
  preempt: []
  protected: {extra: '2026-10-09T12:00:00Z'}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 141632
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
