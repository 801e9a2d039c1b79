# filler needs 30 minutes of notice, so it could not be out of the way in five.
now: 2026-10-09T12:00:00Z
nodes: [{id: "n[1-2]", gpus: 8}]
budgets: [{id: a, share: 1}, {id: b, share: 1}]
jobs:
  - {id: old, budget: b, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: 2026-10-09T11:05:00Z, nodes: [n1]}}
  - {id: big, budget: a, instances: 2, gpus_per_instance: 8, min_runtime: 4h, reservation: {start_by: 2026-10-09T12:05:00Z, nodes: [n1, n2]}}
  - {id: filler, gpus_per_instance: 8, notice: 30m}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 0
  objective: 10845496
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
