# Four whole GPUs and seven MIG slices.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 4, resources: {mig-1g: 7}}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: whole, budget: lab, gpus_per_instance: 4, min_runtime: 1h}
  - {id: s0, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s1, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s2, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s3, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s4, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s5, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s6, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s7, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
  - {id: s8, budget: lab, gpus_per_instance: 0, min_runtime: 1h, resources_per_instance: {mig-1g: 1}}
expect:
  start: 8
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 11
  objective: 6116175
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
