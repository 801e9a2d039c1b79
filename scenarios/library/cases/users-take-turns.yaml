# Within a team, the user who has used less goes first, whatever priority the other gives herself.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: lab, share: 1, used_by_user: {u1: 500}, used_gpu_hours: 500}
jobs:
  - {id: loud, budget: lab, gpus_per_instance: 8, min_runtime: 1h, user: u1, priority: 9, submitted_at: '2026-10-09T11:00:00Z'}
  - {id: quiet, budget: lab, gpus_per_instance: 8, min_runtime: 1h, user: u2}
policy: {fair_between_users: true}
expect:
  start: [quiet]
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 8
  objective: 10743304
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
