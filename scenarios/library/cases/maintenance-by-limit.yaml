# The cluster would refuse a five-day job three days before maintenance, so nobody is stopped for it.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, maintenance: [{start: '2026-10-12T12:00:00Z', end: '2026-10-12T20:00:00Z', by_limit: true}]}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: spare, gpus_per_instance: 8, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: five-days, budget: lab, gpus_per_instance: 8, min_runtime: 1h, time_limit: 5d}
expect:
  start: []
  preempt: []
  reasons: {five-days: maintenance}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 64
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
