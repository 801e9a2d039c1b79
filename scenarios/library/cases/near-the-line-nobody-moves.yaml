# One team is half a per cent over its budget, the other half a per cent under.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 8}
budgets:
  - {id: over, share: 1, used_gpu_hours: 1351}
  - {id: under, share: 1, used_gpu_hours: 1337}
jobs:
  - {id: o1, budget: over, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: u1, budget: under, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: u2, budget: under, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 18739200
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
