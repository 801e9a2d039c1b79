# The largest job would take every CPU, and strand half of the GPUs.
# Optimum: fat runs 4 GPUs and then nothing fits. The two lean jobs run 6 on half of the CPUs.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, cpus: 32}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: fat, budget: lab, gpus_per_instance: 4, min_runtime: 1h, cpus_per_instance: 32}
  - {id: lean-a, budget: lab, gpus_per_instance: 3, min_runtime: 1h, cpus_per_instance: 8}
  - {id: lean-b, budget: lab, gpus_per_instance: 3, min_runtime: 1h, cpus_per_instance: 8}
expect:
  start: [lean-a, lean-b]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 6
  objective: 8441322
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
