# The largest job first leaves 3 GPUs that nobody can use.
# Optimum: spare work earns 8 points a GPU, so 4 + 4 is worth 64 and the 5 alone 40.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
jobs:
  - {id: five, gpus_per_instance: 5}
  - {id: four-a, gpus_per_instance: 4}
  - {id: four-b, gpus_per_instance: 4}
expect:
  start: [four-a, four-b]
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
