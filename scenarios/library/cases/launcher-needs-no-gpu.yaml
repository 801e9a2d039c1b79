# It fits only the node with no GPUs.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: c1, gpus: 0, cpus: 64}
  - {id: 'n[1-2]', gpus: 8, cpus: 64}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: mpi, budget: lab, min_runtime: 1h, roles: [{name: launcher, instances: 1, gpus_per_instance: 0, cpus_per_instance: 48}, {name: worker, instances: 2, gpus_per_instance: 8, cpus_per_instance: 32}]}
expect:
  start: [mpi]
  nodes:
    mpi: [c1, n1, n2]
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
