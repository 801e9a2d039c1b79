# A 4-GPU job can never run on 3 GPUs; the 3-GPU job behind it reclaims them.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 3}
budgets:
  - {id: owner, share: 1}
  - {id: guest, share: 0}
jobs:
  - {id: g1, budget: guest, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: g2, budget: guest, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: four, budget: owner, gpus_per_instance: 4, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z'}
  - {id: three, budget: owner, gpus_per_instance: 3, min_runtime: 1h}
expect:
  start: [three]
  preempt: [g1, g2]
  reasons: {four: impossible}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 3
  objective: 4214261
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
