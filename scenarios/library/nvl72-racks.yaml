# Eight GB200 NVL72 racks, 576 GPUs, whose gangs must keep their segments inside one rack.
now: 2026-10-09T08:00:00Z
nodes:
  - {id: "r1n[01-18]", gpus: 4, gpu_type: GB200, domain: rack1}
  - {id: "r2n[01-18]", gpus: 4, gpu_type: GB200, domain: rack2}
  - {id: "r3n[01-18]", gpus: 4, gpu_type: GB200, domain: rack3}
  - {id: "r4n[01-18]", gpus: 4, gpu_type: GB200, domain: rack4}
  - {id: "r5n[01-18]", gpus: 4, gpu_type: GB200, domain: rack5}
  - {id: "r6n[01-18]", gpus: 4, gpu_type: GB200, domain: rack6}
  - {id: "r7n[01-18]", gpus: 4, gpu_type: GB200, domain: rack7}
  - {id: "r8n[01-18]", gpus: 4, gpu_type: GB200, domain: rack8}
budgets:
  - {id: language, share: 50}
  - {id: multimodal, share: 25}
  - {id: science, share: 15}
  - {id: platform, share: 10}
  - {id: pretraining, share: 35, parent: language, used_gpu_hours: 24500}
  - {id: alignment, share: 8, parent: language, used_gpu_hours: 8327}
  - {id: code, share: 4, parent: language, used_gpu_hours: 2752}
  - {id: evals, share: 3, parent: language, used_gpu_hours: 2921}
  - {id: vision, share: 10, parent: multimodal, used_gpu_hours: 7312}
  - {id: video, share: 7, parent: multimodal, used_gpu_hours: 5773}
  - {id: speech, share: 5, parent: multimodal, used_gpu_hours: 4163}
  - {id: robotics, share: 3, parent: multimodal, used_gpu_hours: 2454}
  - {id: proteins, share: 6, parent: science, used_gpu_hours: 6900}
  - {id: climate, share: 5, parent: science, used_gpu_hours: 3775}
  - {id: materials, share: 2, parent: science, used_gpu_hours: 1813}
  - {id: maths, share: 2, parent: science, used_gpu_hours: 1835}
  - {id: inference, share: 5, parent: platform, used_gpu_hours: 3199}
  - {id: kernels, share: 3, parent: platform, used_gpu_hours: 2003}
  - {id: data, share: 2, parent: platform, used_gpu_hours: 2141}
jobs:
  - {id: video-1, budget: video, instances: 4, gpus_per_instance: 4, min_runtime: 8h, segment: 4,
     run: {started_at: 2026-10-09T03:04:51Z, nodes: ["r2n[12-15]"]}}
  - {id: robotics-1, budget: robotics, gpus_per_instance: 1, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T00:43:21Z, nodes: [r2n01]}}
  - {id: climate-1, budget: climate, instances: 16, gpus_per_instance: 4, min_runtime: 1h, segment: 16,
     run: {started_at: 2026-10-08T23:52:26Z, nodes: ["r3n[01-16]"]}}
  - {id: vision-1, budget: vision, instances: 2, gpus_per_instance: 4, min_runtime: 4h, segment: 2,
     run: {started_at: 2026-10-08T23:47:10Z, nodes: ["r6n[17-18]"]}}
  - {id: code-1, budget: code, instances: 2, gpus_per_instance: 4, min_runtime: 2h, segment: 2,
     run: {started_at: 2026-10-09T05:41:27Z, nodes: ["r2n[16-17]"]}}
  - {id: robotics-2, budget: robotics, instances: 4, gpus_per_instance: 4, min_runtime: 1h, segment: 4,
     run: {started_at: 2026-10-09T00:00:23Z, nodes: ["r8n[01-04]"]}}
  - {id: maths-1, budget: maths, instances: 8, gpus_per_instance: 4, min_runtime: 8h, segment: 8,
     run: {started_at: 2026-10-09T03:30:57Z, nodes: ["r4n[01-08]"]}}
  - {id: vision-2, budget: vision, gpus_per_instance: 2,
     run: {started_at: 2026-10-09T01:49:46Z, nodes: [r2n02]}}
  - {id: proteins-1, budget: proteins, instances: 8, gpus_per_instance: 4, min_runtime: 8h, segment: 8,
     run: {started_at: 2026-10-09T04:02:38Z, nodes: ["r8n[07-14]"]}}
  - {id: materials-1, budget: materials, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T01:57:53Z, nodes: [r8n06]}}
  - {id: kernels-1, budget: kernels, gpus_per_instance: 2, min_runtime: 8h,
     run: {started_at: 2026-10-09T02:22:12Z, nodes: [r2n01]}}
  - {id: code-2, budget: code, instances: 16, gpus_per_instance: 4, segment: 16,
     run: {started_at: 2026-10-09T00:37:29Z, nodes: ["r7n[01-16]"]}}
  - {id: alignment-1, budget: alignment, gpus_per_instance: 4, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T04:14:16Z, nodes: [r5n17]}}
  - {id: kernels-2, budget: kernels, gpus_per_instance: 4, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T00:27:30Z, nodes: [r2n18]}}
  - {id: code-3, budget: code, gpus_per_instance: 4,
     run: {started_at: 2026-10-09T03:57:41Z, nodes: [r5n18]}}
  - {id: alignment-2, budget: alignment, instances: 32, gpus_per_instance: 4, segment: 16,
     run: {started_at: 2026-10-08T23:04:49Z, nodes: ["r6n[01-16],r5n[01-16]"]}}
  - {id: maths-2, budget: maths, gpus_per_instance: 4, min_runtime: 2h,
     run: {started_at: 2026-10-09T07:45:22Z, nodes: [r8n05]}}
  - {id: kernels-3, budget: kernels, instances: 2, gpus_per_instance: 4, min_runtime: 8h, segment: 2,
     run: {started_at: 2026-10-08T23:22:38Z, nodes: ["r1n[17-18]"]}}
  - {id: proteins-2, budget: proteins, instances: 2, gpus_per_instance: 4, min_runtime: 2h, segment: 2,
     run: {started_at: 2026-10-09T04:41:15Z, nodes: ["r7n[17-18]"]}}
  - {id: proteins-3, budget: proteins, instances: 8, gpus_per_instance: 4, min_runtime: 1h, segment: 8,
     run: {started_at: 2026-10-09T01:26:24Z, nodes: ["r2n[03-10]"]}}
  - {id: pretraining-1, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T04:06:30Z, nodes: [r2n02]}}
  - {id: maths-3, budget: maths, instances: 2, gpus_per_instance: 4, min_runtime: 8h, segment: 2,
     run: {started_at: 2026-10-09T05:39:24Z, nodes: ["r4n[17-18]"]}}
  - {id: alignment-3, budget: alignment, gpus_per_instance: 2, min_runtime: 4h,
     run: {started_at: 2026-10-09T05:24:26Z, nodes: [r8n06]}}
  - {id: inference-1, budget: inference, instances: 16, gpus_per_instance: 4, min_runtime: 2h, segment: 16,
     run: {started_at: 2026-10-09T00:04:22Z, nodes: ["r1n[01-16]"]}}
  - {id: alignment-4, budget: alignment, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T00:31:59Z, nodes: [r2n01]}}
  - {id: vision-3, budget: vision, instances: 4, gpus_per_instance: 4, segment: 4,
     run: {started_at: 2026-10-09T02:58:20Z, nodes: ["r8n[15-18]"]}}
  - {id: pretraining-2, budget: pretraining, instances: 2, gpus_per_instance: 4, min_runtime: 2h, submitted_at: 2026-10-08T18:51:03Z, segment: 2}
  - {id: vision-4, budget: vision, gpus_per_instance: 4, min_runtime: 2h, submitted_at: 2026-10-08T01:51:53Z}
  - {id: vision-5, budget: vision, instances: 4, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T10:35:47Z, segment: 4}
  - {id: video-2, budget: video, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T02:05:36Z, migratable: true}
  - {id: code-4, budget: code, instances: 16, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T11:47:29Z, segment: 16}
  - {id: speech-1, budget: speech, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T11:31:01Z, migratable: true}
  - {id: alignment-5, budget: alignment, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-07T20:13:56Z, migratable: true}
  - {id: alignment-6, budget: alignment, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T15:12:51Z, migratable: true}
  - {id: vision-6, budget: vision, instances: 8, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T01:16:55Z, segment: 8}
  - {id: materials-2, budget: materials, instances: 8, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T09:29:11Z, segment: 8}
  - {id: pretraining-3, budget: pretraining, instances: 2, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T05:32:34Z, segment: 2}
  - {id: pretraining-4, budget: pretraining, instances: 16, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T18:48:04Z, segment: 16}
  - {id: proteins-4, budget: proteins, gpus_per_instance: 2, submitted_at: 2026-10-07T20:57:20Z}
  - {id: evals-1, budget: evals, instances: 8, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-07T21:51:15Z, segment: 8}
  - {id: proteins-5, budget: proteins, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T04:48:51Z, migratable: true}
  - {id: pretraining-5, budget: pretraining, instances: 8, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T12:44:21Z, segment: 8}
  - {id: proteins-6, budget: proteins, instances: 8, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T05:20:56Z, segment: 8}
  - {id: climate-2, budget: climate, instances: 32, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T12:51:54Z, segment: 16}
  - {id: data-1, budget: data, instances: 8, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T05:41:04Z, segment: 8}
  - {id: vision-7, budget: vision, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-07T20:13:03Z, migratable: true}
  - {id: speech-2, budget: speech, instances: 8, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T19:50:02Z, segment: 8}
  - {id: video-3, budget: video, instances: 8, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T11:26:05Z, segment: 8}
  - {id: speech-3, budget: speech, instances: 4, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T02:43:33Z, segment: 4}
  - {id: pretraining-6, budget: pretraining, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T19:11:54Z}
  - {id: maths-4, budget: maths, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-07T22:52:19Z}
  - {id: evals-2, budget: evals, instances: 8, gpus_per_instance: 4, min_runtime: 2h, submitted_at: 2026-10-07T21:24:55Z, segment: 8}
  - {id: alignment-7, budget: alignment, instances: 8, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T14:54:43Z, segment: 8}
  - {id: video-4, budget: video, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T19:19:47Z}
  - {id: code-5, budget: code, instances: 4, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T18:29:20Z, segment: 4}
  - {id: evals-3, budget: evals, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T07:37:12Z, migratable: true}
  - {id: kernels-4, budget: kernels, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T10:10:04Z}
  - {id: evals-4, budget: evals, instances: 2, gpus_per_instance: 4, min_runtime: 2h, submitted_at: 2026-10-07T23:20:33Z, segment: 2}
  - {id: pretraining-7, budget: pretraining, instances: 4, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-07T23:51:07Z, segment: 4}
  - {id: inference-2, budget: inference, instances: 4, gpus_per_instance: 4, submitted_at: 2026-10-08T04:23:57Z, segment: 4}
  - {id: materials-3, budget: materials, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T05:28:24Z, migratable: true}
  - {id: pretraining-8, budget: pretraining, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T02:24:03Z}
  - {id: alignment-8, budget: alignment, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T08:40:48Z, migratable: true}
  - {id: proteins-7, budget: proteins, instances: 16, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T06:28:54Z, segment: 16}
  - {id: data-2, budget: data, instances: 16, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-07T21:11:27Z, segment: 16}
  - {id: code-6, budget: code, instances: 16, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T14:53:23Z, segment: 16}
  - {id: pretraining-moe, budget: pretraining, instances: 18, gpus_per_instance: 4, segment: auto, min_runtime: 8h, priority: 10}
expect:
  rights:
    booked_gpus: 0
    turns: [true, true, true, true, true, true, true, true, true]
    debug_jobs: 0
    floor_gpus: 80
    share_gpus: 282
  objective: 607487570
  bound: 607487577
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
