# 36 nodes in segments of 12 on three 17-node racks lie 12, 12, 12; 20 in segments of 16 never can.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'a[01-17]', gpus: 4, domain: a}
  - {id: 'b[01-17]', gpus: 4, domain: b}
  - {id: 'c[01-17]', gpus: 4, domain: c}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: even, budget: lab, instances: 36, gpus_per_instance: 4, min_runtime: 1h, segment: 12}
  - {id: odd, budget: lab, instances: 20, gpus_per_instance: 4, min_runtime: 1h, segment: 16}
expect:
  start: [even]
  preempt: []
  reasons: {odd: impossible}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 144
  objective: 195218928
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
