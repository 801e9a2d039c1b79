# A spent team has booked one node, and only its choice of jobs decides how much of it is used.
# Optimum: 4 + 4 puts 8 GPUs on the booking and the 7 puts 7. Either way the guest goes.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: course, share: 1, used_gpu_hours: 2000}
  - {id: other, share: 1}
bookings:
  - {id: lab-day, budget: course, nodes: [n1], start: '2026-10-09T11:00:00Z', end: '2026-10-09T18:00:00Z'}
jobs:
  - {id: guest, budget: other, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n1]}}
  - {id: seven, budget: course, gpus_per_instance: 7, min_runtime: 1h}
  - {id: four-a, budget: course, gpus_per_instance: 4, min_runtime: 1h}
  - {id: four-b, budget: course, gpus_per_instance: 4, min_runtime: 1h}
expect:
  start: [four-a, four-b]
  preempt: [guest]
  rights:
    booked_gpus: 8
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 1691408
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
