# 18 nodes with segment auto stay in one rack.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'a[01-16]', gpus: 4, domain: a}
  - {id: 'b[01-18]', gpus: 4, domain: b}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: held, budget: lab, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [b01]}}
  - {id: moe, budget: lab, instances: 18, gpus_per_instance: 4, min_runtime: 1h, segment: auto}
expect:
  start: []
  preempt: []
  reserved: {moe: '2026-10-09T12:50:00Z'}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 4
    share_gpus: 0
  objective: 6037148
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
