# A team that has booked both nodes runs as much as it would without the booking: 15 of 16 GPUs.
now: '2026-10-09T12:00:00+00:00'
nodes:
- {id: n1, gpus: 8, cpus: 16, memory_gib: 64}
- {id: n0, gpus: 8, memory_gib: 64}
budgets:
- {id: b0, share: 2}
jobs:
- {id: j0, gpus_per_instance: 4, instances: 2, budget: b0}
- {id: j1, gpus_per_instance: 2, instances: 2, min_runtime: 3600, budget: b0, cpus_per_instance: 7.5}
- {id: j2, gpus_per_instance: 1, instances: 2, min_runtime: 600, budget: b0, cpus_per_instance: 1, memory_gib_per_instance: 8, priority: 1}
- {id: j4, gpus_per_instance: 1, min_runtime: 14400, budget: b0, memory_gib_per_instance: 60}
bookings:
- id: course
  budget: b0
  nodes: [n1, n0]
  start: '2026-10-09T11:30:00+00:00'
  end: '2026-10-09T16:30:00+00:00'
expect:
  start: 4
  rights:
    booked_gpus: 15
    turns: []
    debug_jobs: 1
    floor_gpus: 0
    share_gpus: 7
  objective: 15983305
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
