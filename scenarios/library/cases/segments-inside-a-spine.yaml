# Two segments of two: the racks of the first spine hold three nodes and one.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'a[1-3]', gpus: 4, labels: {spine: x}, domain: a}
  - {id: b1, gpus: 4, labels: {spine: x}, domain: b}
  - {id: 'c[1-2]', gpus: 4, labels: {spine: y}, domain: c}
  - {id: 'd[1-2]', gpus: 4, labels: {spine: y}, domain: d}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: moe, budget: lab, instances: 4, gpus_per_instance: 4, min_runtime: 1h, segment: 2, within: spine}
expect:
  start: [moe]
  nodes:
    moe: [c1, c2, d1, d2]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 16
  objective: 21690992
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
