# A week of 8 GPUs at 4 and 8 at 0.5 is 6,048 priced hours.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, gpu_type: B200}
  - {id: n2, gpus: 8, gpu_type: T4}
budgets:
  - {id: a, share: 1}
  - {id: b, share: 1}
jobs:
  - {id: any, budget: a, gpus_per_instance: 1, min_runtime: 1h}
policy: {prices: {B200: 4, T4: 0.5}}
expect:
  start: [any]
  entitled: {a: 3024.0}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 1
  objective: 1509287
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
