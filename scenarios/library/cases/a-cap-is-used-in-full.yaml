# A team may hold 12 GPUs, and its largest job would leave 4 of them unusable.
# Optimum: 8 + 6 is past the cap, so the choice is 8 or 6 + 6: at 8 points a GPU of spare work, 64 or 96.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-3]', gpus: 8}
budgets:
  - {id: lab, share: 1, max_gpus: 12}
jobs:
  - {id: eight, budget: lab, gpus_per_instance: 8}
  - {id: six-a, budget: lab, gpus_per_instance: 6}
  - {id: six-b, budget: lab, gpus_per_instance: 6}
expect:
  start: [six-a, six-b]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 96
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
