# A team with 8 GPUs of its share unused can take one node from a team that holds twice its share.
# Optimum: 3 + 3 + 2 fills all 8 GPUs of the share, and any choice with the 4 at most 7. Either way one job of the other team goes.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 8}
budgets:
  - {id: over, share: 1}
  - {id: under, share: 1}
jobs:
  - {id: held-a, budget: over, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n1]}}
  - {id: held-b, budget: over, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: '2026-10-09T02:00:00Z', nodes: [n2]}}
  - {id: four, budget: under, gpus_per_instance: 4, min_runtime: 1h}
  - {id: three-a, budget: under, gpus_per_instance: 3, min_runtime: 1h}
  - {id: three-b, budget: under, gpus_per_instance: 3, min_runtime: 1h}
  - {id: two, budget: under, gpus_per_instance: 2, min_runtime: 1h}
expect:
  start: [three-a, three-b, two]
  preempt: 1
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 8
    share_gpus: 8
  objective: 20052592
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
