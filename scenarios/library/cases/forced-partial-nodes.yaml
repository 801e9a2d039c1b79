# Instances of 4, 5 and 5 GPUs leave three partial nodes under any packing: SIF is 0.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-4]', gpus: 8}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: four, budget: lab, gpus_per_instance: 4, min_runtime: 1h, run: {started_at: '2026-10-09T11:50:00Z', nodes: [n1]}}
  - {id: fives, budget: lab, instances: 2, gpus_per_instance: 5, min_runtime: 1h}
expect:
  start: [fives]
  preempt: []
  fragmentation: {partial_nodes: 3, inherent_partial_nodes: 3, sif: 0.0, bound_met: true}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 4
    share_gpus: 10
  objective: 18979618
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
