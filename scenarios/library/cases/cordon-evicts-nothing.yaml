# A cordoned node takes nothing new and keeps what it has.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8, state: cordoned}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: shell, budget: lab, gpus_per_instance: 2, min_runtime: 1h, resumable: false, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: new, budget: lab, gpus_per_instance: 2, min_runtime: 1h}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 2711374
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
