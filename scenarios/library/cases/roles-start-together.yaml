# Trainers and rollouts on different GPUs.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'h[1-2]', gpus: 8, gpu_type: H100}
  - {id: l1, gpus: 4, gpu_type: L40S}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: rl, budget: lab, min_runtime: 1h, roles: [{name: trainer, instances: 2, gpus_per_instance: 8, gpu_types: [H100]}, {name: rollout, instances: 4, gpus_per_instance: 1, gpu_types: [L40S]}]}
expect:
  start: [rl]
  nodes:
    rl: [h1, h2, l1, l1, l1, l1]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 20
  objective: 27113740
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
