# Two gangs share two nodes; the newcomer needs the room of one.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 8}
budgets:
  - {id: ahead, share: 1, used_gpu_hours: 1600}
  - {id: behind, share: 1}
jobs:
  - {id: g1, budget: ahead, instances: 2, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1, n2]}}
  - {id: g2, budget: ahead, instances: 2, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1, n2]}}
  - {id: new, budget: behind, instances: 2, gpus_per_instance: 4, min_runtime: 1h}
expect:
  start: [new]
  preempt: 1
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 8
  objective: 10952776
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
