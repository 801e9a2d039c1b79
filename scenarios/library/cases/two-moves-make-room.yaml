# Free GPUs lie 1, 2 and 1 on three nodes; moving two small jobs admits a 4-GPU job.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-3]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: n1-4, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: n1-2, budget: lab, gpus_per_instance: 2, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: n1-1, budget: lab, gpus_per_instance: 1, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: n2-4, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: n2-2, budget: lab, gpus_per_instance: 2, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: n3-4, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: n3-2, budget: lab, gpus_per_instance: 2, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: n3-1, budget: lab, gpus_per_instance: 1, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: four, budget: lab, gpus_per_instance: 4, min_runtime: 1h}
expect:
  start: [four]
  preempt: []
  migrate: 2
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 20
    share_gpus: 4
  objective: 32536485
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
