# job is promised n2 in two minutes. Taking n1 instead would mean waiting for 30 minutes of notice.
now: 2026-10-09T12:00:00Z
nodes: [{id: "n[1-2]", gpus: 8}]
budgets: [{id: a, share: 1}, {id: b, share: 1}]
jobs:
  - {id: slow, gpus_per_instance: 8, notice: 30m, run: {started_at: 2026-10-09T10:00:00Z, nodes: [n1]}}
  - {id: short, budget: b, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: 2026-10-09T11:02:00Z, nodes: [n2]}}
  - {id: job, budget: a, gpus_per_instance: 8, min_runtime: 4h, reservation: {start_by: 2026-10-09T12:02:00Z, nodes: [n2]}}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 0
  objective: 10845560
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
