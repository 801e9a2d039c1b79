# A training job with rollout servers: three roles on two GPU types and a CPU node, all under one spine.
now: 2026-10-09T12:00:00Z
nodes:
  # Spine a: four trainer nodes, one of them busy.
  - {id: "a-h[1-4]", gpus: 8, gpu_type: H100, cpus: 112, resources: {nic: 8}, labels: {spine: a, leaf: a1}}
  - {id: "a-l[1-2]", gpus: 4, gpu_type: L40S, cpus: 32, labels: {spine: a, leaf: a2}}
  - {id: a-cpu, gpus: 0, cpus: 96, labels: {spine: a, leaf: a2}}
  # Spine b: its rollout nodes hang on two leaf switches.
  - {id: "b-h[1-4]", gpus: 8, gpu_type: H100, cpus: 112, resources: {nic: 8}, labels: {spine: b, leaf: b1}}
  - {id: b-l1, gpus: 4, gpu_type: L40S, cpus: 32, labels: {spine: b, leaf: b2}}
  - {id: "b-l[2-3]", gpus: 4, gpu_type: L40S, cpus: 32, labels: {spine: b, leaf: b3}}
  - {id: b-cpu, gpus: 0, cpus: 96, labels: {spine: b, leaf: b2}}
budgets:
  - {id: alignment, share: 70, used_gpu_hours: 6000}
  - {id: vision, share: 30, used_gpu_hours: 4000}
policy:
  prices: {H100: 1, L40S: 0.25}
jobs:
  - {id: segmenter, budget: vision, gpus_per_instance: 8, gpu_types: [H100], min_runtime: 4h,
     run: {started_at: 2026-10-09T11:00:00Z, nodes: [a-h1]}}
  - id: rl
    budget: alignment
    min_runtime: 8h
    within: spine
    roles:
      - {name: trainer, instances: 4, gpus_per_instance: 8, gpu_types: [H100], cpus_per_instance: 96,
         resources_per_instance: {nic: 8}}
      - {name: rollout, instances: 8, gpus_per_instance: 1, gpu_types: [L40S], cpus_per_instance: 6,
         prefer_within: [leaf]}
      - {name: controller, gpus_per_instance: 0, cpus_per_instance: 80}
expect:
  start: [rl]
  preempt: []
  migrate: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 40
  objective: 52437512
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
