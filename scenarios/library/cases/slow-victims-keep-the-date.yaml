# Ten seconds after big's date its victims are still exiting, so its protection would end just after small's date. big starts all the same.
now: 2026-10-09T15:00:10Z
nodes: [{id: "n[1-2]", gpus: 8}]
budgets: [{id: a, share: 1}, {id: b, share: 1}, {id: c, share: 1}]
jobs:
  - {id: old, budget: c, gpus_per_instance: 8, min_runtime: 4h, run: {started_at: 2026-10-09T11:00:00Z, nodes: [n1], stopping: true}}
  - {id: other, budget: c, gpus_per_instance: 8, min_runtime: 4h, run: {started_at: 2026-10-09T11:00:00Z, nodes: [n2], stopping: true}}
  - {id: big, budget: b, instances: 2, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-07T12:00:00Z, reservation: {start_by: 2026-10-09T15:00:00Z, nodes: [n1, n2]}}
  - {id: small, budget: a, gpus_per_instance: 4, min_runtime: 4h, reservation: {start_by: 2026-10-09T19:00:00Z, nodes: [n1]}}
expect:
  start: [big]
  rights:
    booked_gpus: 0
    turns: [true]
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 19438192
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
