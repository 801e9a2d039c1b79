# In its booking a team comes first, whatever it has spent.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: ahead, share: 1, used_gpu_hours: 800}
  - {id: behind, share: 1}
jobs:
  - {id: guest, budget: behind, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: owner, budget: ahead, gpus_per_instance: 8, min_runtime: 1h}
bookings:
  - {start: '2026-10-09T11:00:00Z', end: '2026-10-09T17:00:00Z', id: deadline, budget: ahead, nodes: [n1]}
expect:
  start: [owner]
  preempt: [guest]
  protected: {owner: '2026-10-09T13:00:00Z'}
  rights:
    booked_gpus: 8
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 1700880
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
