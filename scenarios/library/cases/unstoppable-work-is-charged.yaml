# Nothing can be stopped here, so nothing with a budget runs free.
now: 2026-10-09T12:00:00Z
nodes: [{id: "n[1-2]", gpus: 8}]
budgets: [{id: a, share: 1}, {id: b, share: 1, used_gpu_hours: 2000}]
policy: {reclaim: false}
jobs:
  - {id: free-ride, budget: a, gpus_per_instance: 8, run: {started_at: 2026-10-09T02:00:00Z, nodes: [n1]}}
  - {id: spent, budget: b, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: 2026-10-09T02:00:00Z, nodes: [n2]}}
expect:
  charged: [free-ride, spent]
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 127680
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
