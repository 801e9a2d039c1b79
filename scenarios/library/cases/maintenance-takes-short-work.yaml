# A node goes away at 14:00: it takes the job whose window ends by then.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, maintenance: [{start: '2026-10-09T14:00:00Z', end: '2026-10-09T18:00:00Z'}]}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: long, budget: lab, gpus_per_instance: 4, min_runtime: 8h}
  - {id: short, budget: lab, gpus_per_instance: 4, min_runtime: 1h}
expect:
  start: [short]
  preempt: []
  reasons: {long: maintenance}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 4
  objective: 6037148
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
