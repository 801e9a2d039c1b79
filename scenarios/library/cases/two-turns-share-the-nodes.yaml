# Two turns have come. The earlier one could go anywhere, and the later one needs the only node with room to spare.
# Optimum: both start only if first takes n2 from the other team, as n1's idle GPUs are all that second can use.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, gpu_type: B200}
  - {id: n2, gpus: 8, gpu_type: H100}
budgets:
  - {id: a, share: 1}
  - {id: b, share: 1}
  - {id: c, share: 1}
jobs:
  - {id: held, budget: c, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n2]}}
  - {id: first, budget: a, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-08T09:00:00Z'}
  - {id: second, budget: b, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [B200], submitted_at: '2026-10-08T10:00:00Z'}
expect:
  start: [first, second]
  preempt: [held]
  nodes:
    first: [n2]
    second: [n1]
  rights:
    booked_gpus: 0
    turns: [true, true]
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 16980592
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
