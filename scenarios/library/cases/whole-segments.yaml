# One rack has room for two segments of 8, and the other for one.
now: 2026-10-09T12:00:00Z
nodes: [{id: "a[01-18]", gpus: 4, domain: a}, {id: "b[01-18]", gpus: 4, domain: b}]
budgets: [{id: a, share: 1}]
jobs:
  - {id: other, instances: 6, gpus_per_instance: 4, run: {started_at: 2026-10-09T00:00:00Z, protected_until: 2030-01-01T00:00:00Z, nodes: ["b[01-06]"]}}
  - {id: moe, budget: a, instances: 32, min_instances: 8, gpus_per_instance: 4, segment: 8, min_runtime: 4h}
expect:
  start: [moe]
  sizes: {moe: 24}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 32
  objective: 127278944
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
