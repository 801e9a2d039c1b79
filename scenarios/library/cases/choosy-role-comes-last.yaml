# The first role could go anywhere, and must leave the labelled node to the second.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, labels: {disk: big}}
  - {id: 'n[2-3]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: train, budget: lab, min_runtime: 1h, roles: [{name: worker, instances: 2, gpus_per_instance: 8}, {name: leader, instances: 1, gpus_per_instance: 8, node_selector: {disk: big}}]}
expect:
  start: [train]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 24
  objective: 32536488
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
