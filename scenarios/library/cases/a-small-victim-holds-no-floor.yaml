# A floor is an amount. The 8-GPU job can hold it, so a 2-GPU job is all that need go.
# Optimum: the floor of over is its two 2-GPU jobs, 4 GPUs. The new job starts by its share either in place of large or
# of one of those. over keeps 4 or 10 GPUs, so both hold the floor, and the second is worth more.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 8}
budgets:
  - {id: over, share: 1}
  - {id: under, share: 1}
jobs:
  - {id: a-small, budget: over, gpus_per_instance: 2, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n1]}}
  - {id: b-large, budget: over, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n2]}}
  - {id: c-small, budget: over, gpus_per_instance: 2, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n1]}}
  - {id: service, gpus_per_instance: 1, run: {started_at: '2026-10-01', nodes: [n1], protected_until: '9999-12-31'}}
  - {id: new, budget: under, gpus_per_instance: 5, min_runtime: 1h}
expect:
  start: [new]
  preempt: 1
  nodes:
    new: [n1]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 4
    share_gpus: 5
  objective: 20079313
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
