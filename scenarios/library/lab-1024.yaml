# A lab of 1,024 H100s that 15 teams in 4 divisions share, with a long queue and a draining node.
now: 2026-10-09T08:00:00Z
nodes:
  - {id: "gpu[001-127]", gpus: 8, gpu_type: H100}
  - {id: gpu128, gpus: 8, gpu_type: H100, state: draining}
budgets:
  - {id: language, share: 50}
  - {id: multimodal, share: 25}
  - {id: science, share: 15}
  - {id: platform, share: 10}
  - {id: pretraining, share: 35, parent: language, used_gpu_hours: 34435}
  - {id: alignment, share: 8, parent: language, used_gpu_hours: 12736}
  - {id: code, share: 4, parent: language, used_gpu_hours: 7200}
  - {id: evals, share: 3, parent: language, used_gpu_hours: 4327}
  - {id: vision, share: 10, parent: multimodal, used_gpu_hours: 15680}
  - {id: video, share: 7, parent: multimodal, used_gpu_hours: 13809}
  - {id: speech, share: 5, parent: multimodal, used_gpu_hours: 8564}
  - {id: robotics, share: 3, parent: multimodal, used_gpu_hours: 5545}
  - {id: proteins, share: 6, parent: science, used_gpu_hours: 10445}
  - {id: climate, share: 5, parent: science, used_gpu_hours: 4999}
  - {id: materials, share: 2, parent: science, used_gpu_hours: 2635}
  - {id: maths, share: 2, parent: science, used_gpu_hours: 2811}
  - {id: inference, share: 5, parent: platform, used_gpu_hours: 4621}
  - {id: kernels, share: 3, parent: platform, used_gpu_hours: 5087}
  - {id: data, share: 2, parent: platform, used_gpu_hours: 3825}
jobs:
  - {id: speech-1, budget: speech, instances: 32, gpus_per_instance: 8, min_runtime: 1h,
     run: {started_at: 2026-10-09T05:42:29Z, nodes: ["gpu[003-004,006,008,013-014,018-019,026-027,030,035,042,044,049,056,062,064,069,071,079,082,087-088,098,103,107,116-117,124,126-127]"]}}
  - {id: speech-2, budget: speech, instances: 4, gpus_per_instance: 8, min_runtime: 2h,
     run: {started_at: 2026-10-09T04:23:35Z, nodes: ["gpu[020,033,109,111]"]}}
  - {id: video-1, budget: video, instances: 8, gpus_per_instance: 8, min_runtime: 4h,
     run: {started_at: 2026-10-08T23:53:59Z, nodes: ["gpu[005,010,012,038,047,055,061,067]"]}}
  - {id: materials-1, budget: materials, gpus_per_instance: 4, min_runtime: 4h,
     run: {started_at: 2026-10-09T04:46:00Z, nodes: [gpu048]}}
  - {id: data-1, budget: data, gpus_per_instance: 1, min_runtime: 2h,
     run: {started_at: 2026-10-09T04:33:11Z, nodes: [gpu097]}}
  - {id: inference-1, budget: inference, gpus_per_instance: 1, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T07:10:49Z, nodes: [gpu025]}}
  - {id: robotics-1, budget: robotics, gpus_per_instance: 1, min_runtime: 2h, migratable: true,
     run: {started_at: 2026-10-09T05:56:53Z, nodes: [gpu094]}}
  - {id: video-2, budget: video, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T03:38:59Z, nodes: [gpu036]}}
  - {id: vision-1, budget: vision, gpus_per_instance: 1, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T00:58:49Z, nodes: [gpu085]}}
  - {id: proteins-1, budget: proteins, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-09T04:28:33Z, nodes: [gpu009]}}
  - {id: pretraining-1, budget: pretraining, gpus_per_instance: 2, min_runtime: 4h,
     run: {started_at: 2026-10-09T06:49:05Z, nodes: [gpu090]}}
  - {id: proteins-2, budget: proteins, gpus_per_instance: 2, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-08T23:10:15Z, nodes: [gpu113]}}
  - {id: robotics-2, budget: robotics, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-09T02:41:26Z, nodes: [gpu054]}}
  - {id: vision-2, budget: vision, gpus_per_instance: 1, migratable: true,
     run: {started_at: 2026-10-09T06:13:31Z, nodes: [gpu054]}}
  - {id: climate-1, budget: climate, gpus_per_instance: 2, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T04:29:41Z, nodes: [gpu029]}}
  - {id: proteins-3, budget: proteins, gpus_per_instance: 1, min_runtime: 2h, migratable: true,
     run: {started_at: 2026-10-09T04:58:05Z, nodes: [gpu090]}}
  - {id: speech-3, budget: speech, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T01:08:49Z, nodes: [gpu073]}}
  - {id: vision-3, budget: vision, gpus_per_instance: 1, min_runtime: 2h, migratable: true,
     run: {started_at: 2026-10-09T07:55:30Z, nodes: [gpu090]}}
  - {id: code-1, budget: code, gpus_per_instance: 1, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-08T23:19:48Z, nodes: [gpu095]}}
  - {id: pretraining-2, budget: pretraining, gpus_per_instance: 4, min_runtime: 1h,
     run: {started_at: 2026-10-09T03:19:21Z, nodes: [gpu022]}}
  - {id: pretraining-3, budget: pretraining, instances: 4, gpus_per_instance: 8, min_runtime: 4h,
     run: {started_at: 2026-10-09T07:29:11Z, nodes: ["gpu[023,039,052,084]"]}}
  - {id: evals-1, budget: evals, gpus_per_instance: 2, min_runtime: 1h,
     run: {started_at: 2026-10-09T03:12:47Z, nodes: [gpu054]}}
  - {id: video-3, budget: video, gpus_per_instance: 1,
     run: {started_at: 2026-10-09T06:11:33Z, nodes: [gpu066]}}
  - {id: alignment-1, budget: alignment, gpus_per_instance: 1, min_runtime: 2h,
     run: {started_at: 2026-10-08T23:20:13Z, nodes: [gpu021]}}
  - {id: evals-2, budget: evals, gpus_per_instance: 1, migratable: true,
     run: {started_at: 2026-10-09T04:41:44Z, nodes: [gpu066]}}
  - {id: video-4, budget: video, gpus_per_instance: 4, min_runtime: 4h,
     run: {started_at: 2026-10-09T03:10:12Z, nodes: [gpu043]}}
  - {id: pretraining-4, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T06:15:31Z, nodes: [gpu095]}}
  - {id: evals-3, budget: evals, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T03:24:03Z, nodes: [gpu070]}}
  - {id: data-2, budget: data, gpus_per_instance: 8, min_runtime: 2h,
     run: {started_at: 2026-10-09T03:14:43Z, nodes: [gpu045]}}
  - {id: speech-4, budget: speech, gpus_per_instance: 2, min_runtime: 2h,
     run: {started_at: 2026-10-09T02:54:11Z, nodes: [gpu054]}}
  - {id: inference-2, budget: inference, gpus_per_instance: 8, min_runtime: 8h,
     run: {started_at: 2026-10-09T02:42:36Z, nodes: [gpu037]}}
  - {id: data-3, budget: data, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T07:28:25Z, nodes: [gpu022]}}
  - {id: robotics-3, budget: robotics, gpus_per_instance: 2, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T05:54:15Z, nodes: [gpu009]}}
  - {id: robotics-4, budget: robotics, gpus_per_instance: 2, min_runtime: 2h,
     run: {started_at: 2026-10-09T07:17:22Z, nodes: [gpu066]}}
  - {id: materials-2, budget: materials, gpus_per_instance: 4, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T01:34:49Z, nodes: [gpu025]}}
  - {id: code-2, budget: code, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-09T01:13:05Z, nodes: [gpu022]}}
  - {id: code-3, budget: code, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T00:27:18Z, nodes: [gpu108]}}
  - {id: vision-4, budget: vision, gpus_per_instance: 8, min_runtime: 4h,
     run: {started_at: 2026-10-09T04:35:07Z, nodes: [gpu119]}}
  - {id: data-4, budget: data, gpus_per_instance: 8, min_runtime: 2h,
     run: {started_at: 2026-10-09T06:58:30Z, nodes: [gpu024]}}
  - {id: vision-5, budget: vision, gpus_per_instance: 2, min_runtime: 2h,
     run: {started_at: 2026-10-08T23:40:59Z, nodes: [gpu108]}}
  - {id: speech-5, budget: speech, instances: 16, gpus_per_instance: 8, min_runtime: 8h,
     run: {started_at: 2026-10-09T06:18:27Z, nodes: ["gpu[016,031,060,078,086,091,096,099-102,105,110,112,122-123]"]}}
  - {id: speech-6, budget: speech, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-09T06:50:48Z, nodes: [gpu070]}}
  - {id: materials-3, budget: materials, gpus_per_instance: 4, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T06:51:20Z, nodes: [gpu073]}}
  - {id: robotics-5, budget: robotics, gpus_per_instance: 8,
     run: {started_at: 2026-10-09T05:14:24Z, nodes: [gpu106]}}
  - {id: pretraining-5, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T07:06:22Z, nodes: [gpu022]}}
  - {id: pretraining-6, budget: pretraining, gpus_per_instance: 4, min_runtime: 4h,
     run: {started_at: 2026-10-09T05:21:21Z, nodes: [gpu048]}}
  - {id: speech-7, budget: speech, gpus_per_instance: 8, min_runtime: 1h,
     run: {started_at: 2026-10-08T23:50:11Z, nodes: [gpu120]}}
  - {id: code-4, budget: code, gpus_per_instance: 1, min_runtime: 1h,
     run: {started_at: 2026-10-09T02:12:26Z, nodes: [gpu029]}}
  - {id: pretraining-7, budget: pretraining, gpus_per_instance: 2, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T01:23:43Z, nodes: [gpu029]}}
  - {id: climate-2, budget: climate, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T00:44:01Z, nodes: [gpu095]}}
  - {id: vision-6, budget: vision, gpus_per_instance: 1, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T05:09:19Z, nodes: [gpu085]}}
  - {id: kernels-1, budget: kernels, gpus_per_instance: 2, min_runtime: 1h,
     run: {started_at: 2026-10-09T04:21:07Z, nodes: [gpu066]}}
  - {id: vision-7, budget: vision, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T03:11:13Z, nodes: [gpu095]}}
  - {id: pretraining-8, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-09T05:55:25Z, nodes: [gpu025]}}
  - {id: pretraining-9, budget: pretraining, gpus_per_instance: 4, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T06:06:49Z, nodes: [gpu095]}}
  - {id: robotics-6, budget: robotics, gpus_per_instance: 8, min_runtime: 1h,
     run: {started_at: 2026-10-08T23:50:45Z, nodes: [gpu007]}}
  - {id: speech-8, budget: speech, gpus_per_instance: 1, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T01:14:06Z, nodes: [gpu009]}}
  - {id: vision-8, budget: vision, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-09T06:25:07Z, nodes: [gpu085]}}
  - {id: video-5, budget: video, gpus_per_instance: 1, min_runtime: 2h, migratable: true,
     run: {started_at: 2026-10-09T00:29:47Z, nodes: [gpu054]}}
  - {id: vision-9, budget: vision, gpus_per_instance: 1, min_runtime: 4h,
     run: {started_at: 2026-10-08T23:03:42Z, nodes: [gpu036]}}
  - {id: pretraining-10, budget: pretraining, gpus_per_instance: 4, min_runtime: 8h,
     run: {started_at: 2026-10-09T06:04:11Z, nodes: [gpu070]}}
  - {id: code-5, budget: code, gpus_per_instance: 2, min_runtime: 1h,
     run: {started_at: 2026-10-09T01:15:22Z, nodes: [gpu009]}}
  - {id: climate-3, budget: climate, gpus_per_instance: 1,
     run: {started_at: 2026-10-09T00:11:17Z, nodes: [gpu085]}}
  - {id: code-6, budget: code, gpus_per_instance: 2, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T02:13:58Z, nodes: [gpu113]}}
  - {id: pretraining-11, budget: pretraining, gpus_per_instance: 4, migratable: true,
     run: {started_at: 2026-10-09T00:21:31Z, nodes: [gpu090]}}
  - {id: inference-3, budget: inference, gpus_per_instance: 8,
     run: {started_at: 2026-10-09T02:55:35Z, nodes: [gpu059]}}
  - {id: pretraining-12, budget: pretraining, gpus_per_instance: 1,
     run: {started_at: 2026-10-09T03:23:45Z, nodes: [gpu097]}}
  - {id: speech-9, budget: speech, gpus_per_instance: 1, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-08T23:30:30Z, nodes: [gpu108]}}
  - {id: alignment-2, budget: alignment, gpus_per_instance: 8, min_runtime: 2h,
     run: {started_at: 2026-10-09T06:17:54Z, nodes: [gpu128]}}
  - {id: video-6, budget: video, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T03:59:58Z, nodes: [gpu009]}}
  - {id: code-7, budget: code, gpus_per_instance: 4, min_runtime: 4h,
     run: {started_at: 2026-10-09T00:18:58Z, nodes: [gpu094]}}
  - {id: evals-4, budget: evals, gpus_per_instance: 1, min_runtime: 2h, migratable: true,
     run: {started_at: 2026-10-09T02:10:23Z, nodes: [gpu113]}}
  - {id: pretraining-13, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T04:55:08Z, nodes: [gpu043]}}
  - {id: speech-10, budget: speech, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T02:33:25Z, nodes: [gpu073]}}
  - {id: proteins-4, budget: proteins, gpus_per_instance: 2, min_runtime: 1h,
     run: {started_at: 2026-10-09T02:05:30Z, nodes: [gpu021]}}
  - {id: vision-10, budget: vision, gpus_per_instance: 1, min_runtime: 2h, migratable: true,
     run: {started_at: 2026-10-09T07:15:18Z, nodes: [gpu073]}}
  - {id: robotics-7, budget: robotics, instances: 8, gpus_per_instance: 8, min_runtime: 2h,
     run: {started_at: 2026-10-09T06:21:00Z, nodes: ["gpu[001,017,058,063,072,093,115,125]"]}}
  - {id: video-7, budget: video, gpus_per_instance: 1,
     run: {started_at: 2026-10-09T02:54:50Z, nodes: [gpu113]}}
  - {id: inference-4, budget: inference, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-08T23:31:08Z, nodes: [gpu113]}}
  - {id: speech-11, budget: speech, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T01:22:50Z, nodes: [gpu094]}}
  - {id: alignment-3, budget: alignment, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T07:23:15Z, nodes: [gpu113]}}
  - {id: evals-5, budget: evals, instances: 8, gpus_per_instance: 8, min_runtime: 8h,
     run: {started_at: 2026-10-09T01:22:48Z, nodes: ["gpu[015,028,051,053,057,076,104,121]"]}}
  - {id: pretraining-14, budget: pretraining, gpus_per_instance: 4, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T04:42:14Z, nodes: [gpu021]}}
  - {id: pretraining-15, budget: pretraining, gpus_per_instance: 1, min_runtime: 1h, migratable: true,
     run: {started_at: 2026-10-09T04:18:30Z, nodes: [gpu070]}}
  - {id: data-5, budget: data, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-09T05:31:42Z, nodes: [gpu108]}}
  - {id: speech-12, budget: speech, gpus_per_instance: 4, migratable: true,
     run: {started_at: 2026-10-09T00:40:05Z, nodes: [gpu085]}}
  - {id: evals-6, budget: evals, gpus_per_instance: 1, min_runtime: 8h, migratable: true,
     run: {started_at: 2026-10-08T23:02:11Z, nodes: [gpu073]}}
  - {id: video-8, budget: video, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T00:42:55Z, nodes: [gpu108]}}
  - {id: proteins-5, budget: proteins, gpus_per_instance: 1, min_runtime: 8h,
     run: {started_at: 2026-10-09T05:50:52Z, nodes: [gpu029]}}
  - {id: proteins-6, budget: proteins, gpus_per_instance: 1, min_runtime: 4h, migratable: true,
     run: {started_at: 2026-10-09T05:29:13Z, nodes: [gpu029]}}
  - {id: kernels-2, budget: kernels, instances: 16, gpus_per_instance: 8, min_runtime: 8h,
     run: {started_at: 2026-10-09T05:55:21Z, nodes: ["gpu[002,032,034,040-041,046,050,065,068,074-075,081,089,092,114,118]"]}}
  - {id: video-9, budget: video, gpus_per_instance: 8, submitted_at: 2026-10-08T00:44:20Z}
  - {id: speech-13, budget: speech, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T07:37:53Z}
  - {id: pretraining-16, budget: pretraining, instances: 2, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T07:24:30Z}
  - {id: proteins-7, budget: proteins, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T01:49:39Z, migratable: true}
  - {id: speech-14, budget: speech, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T08:11:30Z}
  - {id: speech-15, budget: speech, gpus_per_instance: 1, submitted_at: 2026-10-08T16:11:51Z}
  - {id: climate-4, budget: climate, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-07T21:08:12Z}
  - {id: pretraining-17, budget: pretraining, instances: 8, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T17:08:54Z}
  - {id: maths-1, budget: maths, instances: 2, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T14:53:23Z}
  - {id: code-8, budget: code, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T02:31:49Z}
  - {id: video-10, budget: video, gpus_per_instance: 2, min_runtime: 2h, submitted_at: 2026-10-07T22:51:42Z}
  - {id: video-11, budget: video, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T13:50:52Z, migratable: true}
  - {id: inference-5, budget: inference, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T15:40:34Z}
  - {id: kernels-3, budget: kernels, instances: 2, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T01:24:51Z}
  - {id: climate-5, budget: climate, gpus_per_instance: 1, submitted_at: 2026-10-08T01:43:37Z, migratable: true}
  - {id: kernels-4, budget: kernels, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T11:49:35Z, migratable: true}
  - {id: vision-11, budget: vision, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T13:27:43Z}
  - {id: robotics-8, budget: robotics, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T14:17:57Z}
  - {id: proteins-8, budget: proteins, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-07T21:57:20Z}
  - {id: inference-6, budget: inference, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T18:38:13Z}
  - {id: materials-4, budget: materials, instances: 4, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T00:04:49Z}
  - {id: evals-7, budget: evals, gpus_per_instance: 4, submitted_at: 2026-10-08T19:13:50Z}
  - {id: data-6, budget: data, gpus_per_instance: 1, submitted_at: 2026-10-08T17:38:04Z}
  - {id: pretraining-18, budget: pretraining, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T15:40:11Z}
  - {id: maths-2, budget: maths, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T18:51:52Z, migratable: true}
  - {id: climate-6, budget: climate, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T12:14:17Z}
  - {id: video-12, budget: video, instances: 4, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T01:48:20Z}
  - {id: data-7, budget: data, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T10:14:03Z}
  - {id: speech-16, budget: speech, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T17:54:33Z, migratable: true}
  - {id: pretraining-19, budget: pretraining, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T04:59:08Z}
  - {id: vision-12, budget: vision, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T07:45:03Z, migratable: true}
  - {id: data-8, budget: data, instances: 4, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T15:33:53Z}
  - {id: maths-3, budget: maths, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T11:02:26Z}
  - {id: video-13, budget: video, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-08T17:35:58Z}
  - {id: inference-7, budget: inference, gpus_per_instance: 1, submitted_at: 2026-10-08T08:31:43Z, migratable: true}
  - {id: pretraining-20, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-07T22:41:57Z}
  - {id: evals-8, budget: evals, instances: 4, gpus_per_instance: 8, submitted_at: 2026-10-08T06:48:47Z}
  - {id: pretraining-21, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T18:34:38Z}
  - {id: pretraining-22, budget: pretraining, instances: 2, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-07T20:14:42Z}
  - {id: alignment-4, budget: alignment, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T08:08:22Z}
  - {id: robotics-9, budget: robotics, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-07T23:39:48Z}
  - {id: video-14, budget: video, gpus_per_instance: 4, min_runtime: 2h, submitted_at: 2026-10-08T16:38:18Z}
  - {id: pretraining-23, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T13:33:05Z}
  - {id: climate-7, budget: climate, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-08T11:05:07Z}
  - {id: pretraining-24, budget: pretraining, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T02:24:43Z}
  - {id: data-9, budget: data, gpus_per_instance: 2, min_runtime: 2h, submitted_at: 2026-10-08T03:32:18Z}
  - {id: maths-4, budget: maths, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T03:21:57Z, migratable: true}
  - {id: pretraining-25, budget: pretraining, instances: 8, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T00:42:38Z}
  - {id: inference-8, budget: inference, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T13:36:19Z}
  - {id: alignment-5, budget: alignment, instances: 16, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T13:54:14Z}
  - {id: climate-8, budget: climate, instances: 2, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T16:15:30Z}
  - {id: pretraining-26, budget: pretraining, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-07T23:55:24Z, migratable: true}
  - {id: pretraining-27, budget: pretraining, gpus_per_instance: 8, submitted_at: 2026-10-08T00:52:49Z}
  - {id: climate-9, budget: climate, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T14:09:43Z}
  - {id: inference-9, budget: inference, instances: 16, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T16:04:59Z}
  - {id: climate-10, budget: climate, gpus_per_instance: 4, min_runtime: 4h, submitted_at: 2026-10-08T01:04:15Z}
  - {id: climate-11, budget: climate, instances: 2, gpus_per_instance: 8, submitted_at: 2026-10-08T00:04:31Z}
  - {id: video-15, budget: video, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-08T01:02:41Z}
  - {id: data-10, budget: data, gpus_per_instance: 1, submitted_at: 2026-10-08T12:09:13Z}
  - {id: maths-5, budget: maths, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T17:45:43Z}
  - {id: climate-12, budget: climate, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T17:45:43Z}
  - {id: code-9, budget: code, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T17:54:50Z}
  - {id: climate-13, budget: climate, instances: 2, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T04:58:54Z}
  - {id: speech-17, budget: speech, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T07:32:24Z, migratable: true}
  - {id: evals-9, budget: evals, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T09:37:40Z, migratable: true}
  - {id: climate-14, budget: climate, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-07T23:46:37Z}
  - {id: pretraining-28, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T09:20:14Z}
  - {id: video-16, budget: video, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T08:09:37Z}
  - {id: materials-5, budget: materials, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T11:32:15Z}
  - {id: climate-15, budget: climate, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-07T21:36:26Z}
  - {id: video-17, budget: video, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T00:11:00Z}
  - {id: pretraining-29, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-07T21:01:56Z, migratable: true}
  - {id: inference-10, budget: inference, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T09:20:32Z}
  - {id: robotics-10, budget: robotics, instances: 2, gpus_per_instance: 8, submitted_at: 2026-10-08T17:21:25Z}
  - {id: pretraining-30, budget: pretraining, gpus_per_instance: 2, min_runtime: 4h, submitted_at: 2026-10-08T04:26:15Z, migratable: true}
  - {id: video-18, budget: video, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T07:36:27Z, migratable: true}
  - {id: video-19, budget: video, instances: 2, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T16:21:39Z}
  - {id: code-10, budget: code, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T16:41:56Z, migratable: true}
  - {id: pretraining-31, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T17:37:56Z}
  - {id: vision-13, budget: vision, instances: 2, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T16:19:16Z}
  - {id: climate-16, budget: climate, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T13:11:49Z}
  - {id: robotics-11, budget: robotics, gpus_per_instance: 1, submitted_at: 2026-10-08T18:37:58Z}
  - {id: alignment-6, budget: alignment, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T00:12:59Z, migratable: true}
  - {id: video-20, budget: video, instances: 2, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-07T21:54:42Z}
  - {id: proteins-9, budget: proteins, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T09:40:27Z}
  - {id: materials-6, budget: materials, gpus_per_instance: 4, submitted_at: 2026-10-08T12:42:54Z, migratable: true}
  - {id: data-11, budget: data, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T04:33:45Z}
  - {id: inference-11, budget: inference, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T18:52:04Z}
  - {id: vision-14, budget: vision, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T17:57:33Z, migratable: true}
  - {id: vision-15, budget: vision, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T11:28:20Z}
  - {id: video-21, budget: video, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T15:53:03Z, migratable: true}
  - {id: materials-7, budget: materials, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-08T12:23:49Z}
  - {id: video-22, budget: video, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T09:25:37Z}
  - {id: speech-18, budget: speech, instances: 32, gpus_per_instance: 8, submitted_at: 2026-10-08T15:21:08Z}
  - {id: data-12, budget: data, gpus_per_instance: 1, submitted_at: 2026-10-08T15:46:26Z, migratable: true}
  - {id: speech-19, budget: speech, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-07T20:54:13Z}
  - {id: pretraining-32, budget: pretraining, instances: 2, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T15:24:35Z}
  - {id: video-23, budget: video, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T14:08:43Z}
  - {id: maths-6, budget: maths, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T08:29:45Z}
  - {id: proteins-10, budget: proteins, gpus_per_instance: 1, submitted_at: 2026-10-08T12:56:32Z, migratable: true}
  - {id: speech-20, budget: speech, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T16:52:27Z, migratable: true}
  - {id: inference-12, budget: inference, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-07T21:57:38Z, migratable: true}
  - {id: evals-10, budget: evals, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T11:11:54Z}
  - {id: video-24, budget: video, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T12:34:19Z}
  - {id: robotics-12, budget: robotics, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-07T21:09:15Z}
  - {id: inference-13, budget: inference, instances: 4, gpus_per_instance: 8, submitted_at: 2026-10-07T20:40:12Z}
  - {id: code-11, budget: code, instances: 2, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T13:27:54Z}
  - {id: kernels-5, budget: kernels, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T13:01:57Z}
  - {id: inference-14, budget: inference, gpus_per_instance: 1, submitted_at: 2026-10-08T08:15:19Z, migratable: true}
  - {id: climate-17, budget: climate, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T09:11:14Z}
  - {id: data-13, budget: data, gpus_per_instance: 1, submitted_at: 2026-10-08T12:26:14Z}
  - {id: maths-7, budget: maths, gpus_per_instance: 1, submitted_at: 2026-10-07T21:45:52Z}
  - {id: pretraining-33, budget: pretraining, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T01:22:56Z}
  - {id: proteins-11, budget: proteins, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T02:35:54Z}
  - {id: alignment-7, budget: alignment, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T05:14:59Z, migratable: true}
  - {id: maths-8, budget: maths, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T04:06:12Z, migratable: true}
  - {id: pretraining-34, budget: pretraining, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T03:33:03Z}
  - {id: vision-16, budget: vision, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T07:23:23Z, migratable: true}
  - {id: speech-21, budget: speech, gpus_per_instance: 8, submitted_at: 2026-10-08T10:46:48Z}
  - {id: pretraining-35, budget: pretraining, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T02:18:06Z}
  - {id: vision-17, budget: vision, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T08:38:39Z}
  - {id: pretraining-36, budget: pretraining, gpus_per_instance: 1, submitted_at: 2026-10-07T23:08:26Z, migratable: true}
  - {id: speech-22, budget: speech, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T14:51:58Z, migratable: true}
  - {id: proteins-12, budget: proteins, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T18:35:43Z, migratable: true}
  - {id: robotics-13, budget: robotics, gpus_per_instance: 2, min_runtime: 1h, submitted_at: 2026-10-08T13:20:35Z}
  - {id: pretraining-37, budget: pretraining, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T02:06:55Z}
  - {id: data-14, budget: data, gpus_per_instance: 4, min_runtime: 2h, submitted_at: 2026-10-08T10:20:56Z, migratable: true}
  - {id: vision-18, budget: vision, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T08:55:54Z}
  - {id: proteins-13, budget: proteins, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T13:16:35Z, migratable: true}
  - {id: pretraining-38, budget: pretraining, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T13:42:33Z}
  - {id: robotics-14, budget: robotics, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T12:33:47Z, migratable: true}
  - {id: code-12, budget: code, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T18:19:47Z}
  - {id: speech-23, budget: speech, gpus_per_instance: 1, submitted_at: 2026-10-08T16:43:06Z, migratable: true}
  - {id: climate-18, budget: climate, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-08T17:06:36Z}
  - {id: code-13, budget: code, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-07T22:08:16Z}
  - {id: robotics-15, budget: robotics, gpus_per_instance: 8, submitted_at: 2026-10-08T07:12:16Z}
  - {id: robotics-16, budget: robotics, gpus_per_instance: 1, submitted_at: 2026-10-08T01:38:24Z}
  - {id: alignment-8, budget: alignment, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T12:40:34Z}
  - {id: alignment-9, budget: alignment, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T10:58:45Z, migratable: true}
  - {id: kernels-6, budget: kernels, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T03:55:53Z}
  - {id: pretraining-39, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T08:13:09Z}
  - {id: robotics-17, budget: robotics, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T11:12:47Z, migratable: true}
  - {id: vision-19, budget: vision, gpus_per_instance: 4, min_runtime: 1h, submitted_at: 2026-10-08T17:08:54Z, migratable: true}
  - {id: pretraining-40, budget: pretraining, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T18:17:09Z}
  - {id: maths-9, budget: maths, instances: 2, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T07:49:20Z}
  - {id: code-14, budget: code, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T05:53:41Z}
  - {id: vision-20, budget: vision, gpus_per_instance: 8, submitted_at: 2026-10-08T10:02:59Z}
  - {id: proteins-14, budget: proteins, instances: 4, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T16:04:05Z}
  - {id: climate-19, budget: climate, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T00:33:55Z}
  - {id: evals-11, budget: evals, instances: 2, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T06:50:18Z}
  - {id: pretraining-41, budget: pretraining, gpus_per_instance: 2, min_runtime: 2h, submitted_at: 2026-10-08T08:56:28Z, migratable: true}
  - {id: proteins-15, budget: proteins, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-07T23:04:52Z, migratable: true}
  - {id: materials-8, budget: materials, instances: 2, gpus_per_instance: 8, min_runtime: 2h, submitted_at: 2026-10-08T00:03:56Z}
  - {id: pretraining-42, budget: pretraining, gpus_per_instance: 1, min_runtime: 2h, submitted_at: 2026-10-08T02:05:50Z}
  - {id: inference-15, budget: inference, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T12:21:23Z}
  - {id: robotics-18, budget: robotics, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-07T23:32:01Z}
  - {id: code-15, budget: code, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T05:22:25Z, migratable: true}
  - {id: pretraining-43, budget: pretraining, gpus_per_instance: 8, submitted_at: 2026-10-08T07:04:17Z}
  - {id: vision-21, budget: vision, gpus_per_instance: 8, submitted_at: 2026-10-08T10:48:18Z}
  - {id: climate-20, budget: climate, gpus_per_instance: 2, min_runtime: 8h, submitted_at: 2026-10-07T22:53:21Z}
  - {id: proteins-16, budget: proteins, gpus_per_instance: 4, min_runtime: 8h, submitted_at: 2026-10-08T17:13:06Z}
  - {id: proteins-17, budget: proteins, gpus_per_instance: 8, submitted_at: 2026-10-08T01:55:29Z}
  - {id: code-16, budget: code, instances: 4, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T18:34:33Z}
  - {id: pretraining-44, budget: pretraining, gpus_per_instance: 1, submitted_at: 2026-10-08T11:09:57Z, migratable: true}
  - {id: alignment-10, budget: alignment, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T14:15:42Z}
  - {id: maths-10, budget: maths, gpus_per_instance: 8, min_runtime: 8h, submitted_at: 2026-10-08T18:06:53Z}
  - {id: data-15, budget: data, gpus_per_instance: 1, min_runtime: 8h, submitted_at: 2026-10-08T18:58:46Z}
  - {id: alignment-11, budget: alignment, gpus_per_instance: 1, min_runtime: 1h, submitted_at: 2026-10-08T18:09:19Z}
  - {id: pretraining-45, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T16:09:57Z}
  - {id: speech-24, budget: speech, gpus_per_instance: 8, min_runtime: 4h, submitted_at: 2026-10-08T05:01:50Z}
  - {id: pretraining-46, budget: pretraining, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-08T09:32:59Z}
  - {id: pretraining-47, budget: pretraining, gpus_per_instance: 1, min_runtime: 4h, submitted_at: 2026-10-08T14:49:56Z, migratable: true}
  - {id: speech-25, budget: speech, instances: 4, gpus_per_instance: 8, submitted_at: 2026-10-08T12:23:27Z}
  - {id: proteins-18, budget: proteins, instances: 2, gpus_per_instance: 8, min_runtime: 1h, submitted_at: 2026-10-07T21:08:11Z}
  - {id: pretraining-70b, budget: pretraining, instances: 32, gpus_per_instance: 8, min_runtime: 8h, priority: 10}
  - {id: kernels-debug, budget: kernels, gpus_per_instance: 1, min_runtime: 10m}
expect:
  rights:
    booked_gpus: 0
    turns: [true, true, true, true, true, true, true, true, true, true, true, true]
    debug_jobs: 1
    floor_gpus: 147
    share_gpus: 424
  objective: 1001473044
  bound: 1002275957
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
