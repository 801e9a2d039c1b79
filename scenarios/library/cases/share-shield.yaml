# A team far above its share gives up a rack, though the jobs by which its floor was reckoned lie in every rack.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'r0n[1-18]', gpus: 4, domain: r0}
  - {id: 'r1n[1-18]', gpus: 4, domain: r1}
  - {id: 'r2n[1-18]', gpus: 4, domain: r2}
  - {id: 'r3n[1-18]', gpus: 4, domain: r3}
  - {id: 'r4n[1-18]', gpus: 4, domain: r4}
budgets:
  - {id: a, share: 3}
  - {id: b, share: 2}
jobs:
  - {id: a0-0, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T00:00:00Z', run: {started_at: '2026-10-09T00:00:00Z', nodes: [r0n1, r0n2]}}
  - {id: a0-1, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T01:00:00Z', run: {started_at: '2026-10-09T01:00:00Z', nodes: [r0n3, r0n4]}}
  - {id: a0-2, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T02:00:00Z', run: {started_at: '2026-10-09T02:00:00Z', nodes: [r0n5, r0n6]}}
  - {id: a0-3, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T03:00:00Z', run: {started_at: '2026-10-09T03:00:00Z', nodes: [r0n7, r0n8]}}
  - {id: a0-4, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T04:00:00Z', run: {started_at: '2026-10-09T04:00:00Z', nodes: [r0n9, r0n10]}}
  - {id: a0-5, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T05:00:00Z', run: {started_at: '2026-10-09T05:00:00Z', nodes: [r0n11, r0n12]}}
  - {id: a0-6, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T06:00:00Z', run: {started_at: '2026-10-09T06:00:00Z', nodes: [r0n13, r0n14]}}
  - {id: a0-7, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T07:00:00Z', run: {started_at: '2026-10-09T07:00:00Z', nodes: [r0n15, r0n16]}}
  - {id: a1-0, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T00:01:00Z', run: {started_at: '2026-10-09T00:01:00Z', nodes: [r1n1, r1n2]}}
  - {id: a1-1, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T01:01:00Z', run: {started_at: '2026-10-09T01:01:00Z', nodes: [r1n3, r1n4]}}
  - {id: a1-2, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T02:01:00Z', run: {started_at: '2026-10-09T02:01:00Z', nodes: [r1n5, r1n6]}}
  - {id: a1-3, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T03:01:00Z', run: {started_at: '2026-10-09T03:01:00Z', nodes: [r1n7, r1n8]}}
  - {id: a1-4, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T04:01:00Z', run: {started_at: '2026-10-09T04:01:00Z', nodes: [r1n9, r1n10]}}
  - {id: a1-5, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T05:01:00Z', run: {started_at: '2026-10-09T05:01:00Z', nodes: [r1n11, r1n12]}}
  - {id: a1-6, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T06:01:00Z', run: {started_at: '2026-10-09T06:01:00Z', nodes: [r1n13, r1n14]}}
  - {id: a1-7, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T07:01:00Z', run: {started_at: '2026-10-09T07:01:00Z', nodes: [r1n15, r1n16]}}
  - {id: a2-0, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T00:02:00Z', run: {started_at: '2026-10-09T00:02:00Z', nodes: [r2n1, r2n2]}}
  - {id: a2-1, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T01:02:00Z', run: {started_at: '2026-10-09T01:02:00Z', nodes: [r2n3, r2n4]}}
  - {id: a2-2, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T02:02:00Z', run: {started_at: '2026-10-09T02:02:00Z', nodes: [r2n5, r2n6]}}
  - {id: a2-3, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T03:02:00Z', run: {started_at: '2026-10-09T03:02:00Z', nodes: [r2n7, r2n8]}}
  - {id: a2-4, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T04:02:00Z', run: {started_at: '2026-10-09T04:02:00Z', nodes: [r2n9, r2n10]}}
  - {id: a2-5, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T05:02:00Z', run: {started_at: '2026-10-09T05:02:00Z', nodes: [r2n11, r2n12]}}
  - {id: a2-6, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T06:02:00Z', run: {started_at: '2026-10-09T06:02:00Z', nodes: [r2n13, r2n14]}}
  - {id: a2-7, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T07:02:00Z', run: {started_at: '2026-10-09T07:02:00Z', nodes: [r2n15, r2n16]}}
  - {id: a3-0, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T00:03:00Z', run: {started_at: '2026-10-09T00:03:00Z', nodes: [r3n1, r3n2]}}
  - {id: a3-1, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T01:03:00Z', run: {started_at: '2026-10-09T01:03:00Z', nodes: [r3n3, r3n4]}}
  - {id: a3-2, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T02:03:00Z', run: {started_at: '2026-10-09T02:03:00Z', nodes: [r3n5, r3n6]}}
  - {id: a3-3, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T03:03:00Z', run: {started_at: '2026-10-09T03:03:00Z', nodes: [r3n7, r3n8]}}
  - {id: a3-4, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T04:03:00Z', run: {started_at: '2026-10-09T04:03:00Z', nodes: [r3n9, r3n10]}}
  - {id: a3-5, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T05:03:00Z', run: {started_at: '2026-10-09T05:03:00Z', nodes: [r3n11, r3n12]}}
  - {id: a3-6, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T06:03:00Z', run: {started_at: '2026-10-09T06:03:00Z', nodes: [r3n13, r3n14]}}
  - {id: a3-7, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T07:03:00Z', run: {started_at: '2026-10-09T07:03:00Z', nodes: [r3n15, r3n16]}}
  - {id: a4-0, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T00:04:00Z', run: {started_at: '2026-10-09T00:04:00Z', nodes: [r4n1, r4n2]}}
  - {id: a4-1, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T01:04:00Z', run: {started_at: '2026-10-09T01:04:00Z', nodes: [r4n3, r4n4]}}
  - {id: a4-2, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T02:04:00Z', run: {started_at: '2026-10-09T02:04:00Z', nodes: [r4n5, r4n6]}}
  - {id: a4-3, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T03:04:00Z', run: {started_at: '2026-10-09T03:04:00Z', nodes: [r4n7, r4n8]}}
  - {id: a4-4, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T04:04:00Z', run: {started_at: '2026-10-09T04:04:00Z', nodes: [r4n9, r4n10]}}
  - {id: a4-5, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T05:04:00Z', run: {started_at: '2026-10-09T05:04:00Z', nodes: [r4n11, r4n12]}}
  - {id: a4-6, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T06:04:00Z', run: {started_at: '2026-10-09T06:04:00Z', nodes: [r4n13, r4n14]}}
  - {id: a4-7, budget: a, gpus_per_instance: 4, instances: 2, min_runtime: 1h, submitted_at: '2026-10-09T07:04:00Z', run: {started_at: '2026-10-09T07:04:00Z', nodes: [r4n15, r4n16]}}
  - {id: slice, budget: b, gpus_per_instance: 4, instances: 16, min_runtime: 1h, submitted_at: '2026-10-09T11:50:00Z', segment: 16}
expect:
  start: [slice]
  preempt: 7
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 216
    share_gpus: 64
  objective: 438111736
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
