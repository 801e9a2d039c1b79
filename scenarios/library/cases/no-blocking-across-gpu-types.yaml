# The head of the queue waits for B300s; the B200s are idle.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: x1, gpus: 8, gpu_type: B300}
  - {id: y1, gpus: 8, gpu_type: B200}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: held, budget: lab, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [x1]}}
  - {id: head, budget: lab, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [b300], priority: 9}
  - {id: next, budget: lab, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [B200]}
expect:
  start: [next]
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 8
  objective: 21690992
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
