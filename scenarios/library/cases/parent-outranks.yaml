# b2 has used more of its own share than a2, but its parent is further behind (Fair Tree's order).
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: a, share: 60}
  - {id: b, share: 40}
  - {id: a1, share: 1, parent: a, used_gpu_hours: 600}
  - {id: a2, share: 1, parent: a, used_gpu_hours: 200}
  - {id: b1, share: 3, parent: b}
  - {id: b2, share: 1, parent: b, used_gpu_hours: 200}
jobs:
  - {id: from-a2, budget: a2, gpus_per_instance: 8, min_runtime: 1h, submitted_at: '2026-10-09T11:00:00Z'}
  - {id: from-b2, budget: b2, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [from-b2]
  preempt: []
  protected: {from-b2: '2026-10-09T13:00:00Z'}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 10099368
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
