# A gang of three nodes leaves the fourth idle.
# Optimum: the triple and a pair need five nodes. At 8 points a GPU of spare work, two pairs are worth 256 and the triple 192.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: triple, budget: lab, instances: 3, gpus_per_instance: 8}
  - {id: pair-a, budget: lab, instances: 2, gpus_per_instance: 8}
  - {id: pair-b, budget: lab, instances: 2, gpus_per_instance: 8}
expect:
  start: [pair-a, pair-b]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 256
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
