# A solvent team that is ahead marks its job urgent.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: n1, gpus: 8}
budgets:
  - {id: loud, share: 1, used_gpu_hours: 600}
  - {id: quiet, share: 1, used_gpu_hours: 100}
jobs:
  - {id: urgent, budget: loud, gpus_per_instance: 8, min_runtime: 1h, priority: 1000000, submitted_at: '2026-10-09T11:00:00Z'}
  - {id: plain, budget: quiet, gpus_per_instance: 8, min_runtime: 1h}
expect:
  start: [plain]
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 10813736
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
