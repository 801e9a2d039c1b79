# The 6-GPU job may not be taken; the two singles may.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: ahead, share: 1, used_gpu_hours: 800}
  - {id: behind, share: 1}
jobs:
  - {id: six, budget: ahead, gpus_per_instance: 6, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n1]}}
  - {id: a, budget: ahead, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: b, budget: ahead, gpus_per_instance: 1, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: two, budget: behind, gpus_per_instance: 2, min_runtime: 1h}
expect:
  start: [two]
  preempt: [a, b]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 2
  objective: 2804634
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
