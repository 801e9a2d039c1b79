# One job may run under the licence. It goes to the job that leaves room for the rest.
# Optimum: the licensed 6 runs alone, which is 6 GPUs. The licensed 3 and the unlicensed 5 run 8: 64 points against 48.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
limits:
  - {id: solver, max_jobs: 1}
jobs:
  - {id: six, gpus_per_instance: 6, limits: [solver]}
  - {id: three, gpus_per_instance: 3, limits: [solver]}
  - {id: five, gpus_per_instance: 5}
expect:
  start: [five, three]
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
