# A job with many CPUs for its one GPU goes to the node that has the most to spare.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: g1, gpus: 8, cpus: 16}
  - {id: g2, gpus: 8, cpus: 32}
budgets:
  - {id: a, share: 1}
jobs:
  - {id: fat, budget: a, gpus_per_instance: 1, instances: 1, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z', cpus_per_instance: 12}
expect:
  nodes:
    fat: [g2]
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
