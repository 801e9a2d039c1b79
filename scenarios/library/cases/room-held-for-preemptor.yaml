# One victim has exited and is queued again, the other is still stopping.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: ahead, share: 1, used_gpu_hours: 800}
  - {id: behind, share: 1}
jobs:
  - {id: v1, budget: ahead, gpus_per_instance: 4, min_runtime: 1h, restarts: 1}
  - {id: v2, budget: ahead, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1], stopping: true}}
  - {id: big, budget: behind, gpus_per_instance: 8, min_runtime: 1h, reservation: {start_by: '2026-10-09T11:59:00Z', nodes: [n1]}}
expect:
  start: [big]
  preempt: []
  after:
    big: [v2]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 10845496
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
