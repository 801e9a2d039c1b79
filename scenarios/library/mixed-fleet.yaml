# Three GPU types, CPU and memory limits, selectors, odd job sizes, a drain and a lost node.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: "h[1-4]", gpus: 8, gpu_type: H100, cpus: 112, memory_gib: 1900, labels: {fabric: infiniband}}
  - {id: h5, gpus: 8, gpu_type: H100, cpus: 112, memory_gib: 1900, labels: {fabric: infiniband}, state: draining}
  - {id: h6, gpus: 8, gpu_type: H100, cpus: 112, memory_gib: 1900, labels: {fabric: infiniband}, state: down}
  - {id: "a[1-4]", gpus: 4, gpu_type: A100, cpus: 48, memory_gib: 480, labels: {fabric: ethernet}}
  - {id: "l[1-2]", gpus: 6, gpu_type: L40S, cpus: 64, memory_gib: 250, labels: {fabric: ethernet}}
budgets:
  - {id: research, share: 70}
  - {id: proteins, parent: research, share: 2, used_gpu_hours: 3100}
  - {id: climate, parent: research, share: 1, used_gpu_hours: 3300}
  - {id: teaching, share: 10, used_gpu_hours: 300, max_gpus: 6}
  - {id: inference, share: 20, used_gpu_hours: 1800}
jobs:
  - {id: forecast, budget: climate, instances: 2, gpus_per_instance: 8, cpus_per_instance: 96, min_runtime: 8h,
     gpu_types: [H100], run: {started_at: 2026-10-09T09:00:00Z, nodes: [h4, h6]}}
  - {id: downscale, budget: climate, gpus_per_instance: 4, cpus_per_instance: 32, min_runtime: 2h, migratable: true,
     gpu_types: [H100, A100], run: {started_at: 2026-10-09T07:00:00Z, nodes: [h5]}}
  - {id: docking, budget: proteins, gpus_per_instance: 5, cpus_per_instance: 40, min_runtime: 6h,
     run: {started_at: 2026-10-09T10:30:00Z, nodes: [h1]}}
  - {id: chat, budget: inference, instances: 2, gpus_per_instance: 3, memory_gib_per_instance: 120, min_runtime: 8h,
     distinct_nodes: true, gpu_types: [L40S], run: {started_at: 2026-10-09T08:00:00Z, nodes: [l1, l2]}}
  - {id: backfill, instances: 3, gpus_per_instance: 4, cpus_per_instance: 16,
     run: {started_at: 2026-10-08T20:00:00Z, nodes: ["a[1-3]"]}}
  - {id: folding, budget: proteins, instances: 3, gpus_per_instance: 8, cpus_per_instance: 96, min_runtime: 8h,
     node_selector: {fabric: infiniband}}
  - {id: alignment, budget: proteins, instances: 2, gpus_per_instance: 1, cpus_per_instance: 40, min_runtime: 3h}
  - {id: embeddings, budget: inference, gpus_per_instance: 3, memory_gib_per_instance: 400, min_runtime: 4h}
  - {id: rerank, budget: inference, gpus_per_instance: 3, memory_gib_per_instance: 100, min_runtime: 4h}
  - {id: course, budget: teaching, instances: 6, gpus_per_instance: 1, cpus_per_instance: 4, min_runtime: 90m,
     gpu_types: [A100, L40S]}
  - {id: thesis, budget: teaching, gpus_per_instance: 8, min_runtime: 8h}
expect:
  start: [alignment, course, embeddings, rerank]
  preempt: [forecast]
  migrate: [downscale]
  reasons: {folding: reserved}
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 5
    share_gpus: 8
  objective: 39789849
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
