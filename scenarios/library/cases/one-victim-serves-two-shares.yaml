# Two teams each take a node by their shares. A two-node gang is the dearer victim for either, and the cheaper for both.
# Optimum: stopping the gang loses 16 GPUs of one run. Stopping the single jobs loses 16 too, and two hours to restart each.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: a, share: 1}
  - {id: b, share: 1}
  - {id: over, share: 1, used_gpu_hours: 1700}
jobs:
  - {id: gang, budget: over, instances: 2, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n1, n2]}}
  - {id: single-a, budget: over, gpus_per_instance: 8, min_runtime: 1h, restart_cost: 2h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n3]}}
  - {id: single-b, budget: over, gpus_per_instance: 8, min_runtime: 1h, restart_cost: 2h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n4]}}
  - {id: new-a, budget: a, gpus_per_instance: 8, min_runtime: 1h}
  - {id: new-b, budget: b, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [new-a, new-b]
  preempt: [gang]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 16
  objective: 38091344
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
