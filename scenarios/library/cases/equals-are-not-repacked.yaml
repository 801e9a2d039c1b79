# Stopping a 3-GPU job would let two 2-GPU jobs of its team put one more GPU to work.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'n[1-2]', gpus: 4}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: r1, budget: lab, gpus_per_instance: 3, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n1]}}
  - {id: r2, budget: lab, gpus_per_instance: 3, min_runtime: 1h, run: {started_at: '2026-10-08T12:00:00Z', nodes: [n2]}}
  - {id: p1, budget: lab, gpus_per_instance: 2, min_runtime: 1h}
  - {id: p2, budget: lab, gpus_per_instance: 2, min_runtime: 1h}
expect:
  start: []
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 6
    share_gpus: 0
  objective: 8441322
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
