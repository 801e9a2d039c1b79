# A job has waited a day behind its team's older one, on the only node of its type.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, gpu_type: B200}
  - {id: n2, gpus: 8, gpu_type: H100}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: first, budget: lab, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-02T12:00:00Z', gpu_types: [B200], run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: second, budget: lab, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-08T12:00:00Z', gpu_types: [B200]}
expect:
  start: []
  preempt: []
  reserved: {second: null}
  rights:
    booked_gpus: 0
    turns: [false]
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 0
  objective: 10845496
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
