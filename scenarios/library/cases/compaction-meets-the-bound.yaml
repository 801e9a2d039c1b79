# Six half-empty nodes of movable work: moves bring SIF to 2/N or less.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-6]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: j1, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: j2, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: j3, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n3]}}
  - {id: j4, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n4]}}
  - {id: j5, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n5]}}
  - {id: j6, budget: lab, gpus_per_instance: 4, min_runtime: 1h, migratable: true, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n6]}}
expect:
  start: []
  preempt: []
  fragmentation: {bound_met: true}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 24
    share_gpus: 0
  objective: 32536480
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
