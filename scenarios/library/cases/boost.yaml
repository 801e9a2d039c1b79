# For a day a team's share is 3 in place of 1.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: a, share: 1, boosts: [{start: '2026-10-09T00:00:00Z', end: '2026-10-09T23:59:00Z', share: 3}]}
  - {id: b, share: 1}
jobs:
  - {id: x, budget: a, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [x]
  entitled: {a: 1008.0, b: 336.0}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 10845496
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
