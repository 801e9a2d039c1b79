# One licence. new may have it only once old has gone.
now: 2026-10-09T12:00:00Z
nodes: [{id: "n[1-2]", gpus: 8}]
budgets: [{id: a, share: 1}]
limits: [{id: licence, max_jobs: 1}]
jobs:
  - {id: old, budget: a, gpus_per_instance: 4, limits: [licence], notice: 30m, run: {started_at: 2026-10-09T10:00:00Z, nodes: [n1]}}
  - {id: new, budget: a, gpus_per_instance: 8, min_runtime: 4h, limits: [licence]}
expect:
  start: [new]
  preempt: [old]
  after:
    new: [old]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 8
  objective: 10843896
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
