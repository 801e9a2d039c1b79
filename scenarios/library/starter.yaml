# Four nodes and two teams: one job starts on free GPUs, one reclaims its team's share, and a gang is promised a date.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: "gpu[1-4]", gpus: 8, gpu_type: H100}
budgets:
  # A week of 32 GPUs is 5,376 GPU-hours: language is far behind its 60%, and vision has spent its 40%.
  - {id: language, share: 60, used_gpu_hours: 900}
  - {id: vision, share: 40, used_gpu_hours: 2400}
jobs:
  # Running. A job is protected for min_runtime after its start.
  - id: segmenter
    budget: vision
    instances: 2
    gpus_per_instance: 8
    min_runtime: 4h
    run: {started_at: 2026-10-09T11:00:00Z, nodes: [gpu1, gpu2]}
  - id: captioner
    budget: vision
    gpus_per_instance: 8
    min_runtime: 2h
    run: {started_at: 2026-10-09T06:00:00Z, nodes: [gpu3]}
  - id: tokenizer
    budget: language
    gpus_per_instance: 4
    min_runtime: 8h
    run: {started_at: 2026-10-09T10:00:00Z, nodes: [gpu4]}
  # Pending.
  - {id: pretrain, budget: language, instances: 2, gpus_per_instance: 8, min_runtime: 8h}
  - {id: finetune, budget: language, gpus_per_instance: 8, min_runtime: 6h}
  - {id: evals, budget: language, gpus_per_instance: 4, min_runtime: 1h}
  - {id: sweep, budget: vision, gpus_per_instance: 2}
expect:
  start: [evals, finetune]
  preempt: [captioner]
  migrate: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 4
    share_gpus: 12
  objective: 24117328
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
