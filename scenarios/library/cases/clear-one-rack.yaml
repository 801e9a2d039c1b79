# A full NVL72 rack of spare work: exactly 16 nodes are cleared.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'gb[01-18]', gpus: 4, domain: rack1}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: s1, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb01]}}
  - {id: s2, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb02]}}
  - {id: s3, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb03]}}
  - {id: s4, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb04]}}
  - {id: s5, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb05]}}
  - {id: s6, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb06]}}
  - {id: s7, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb07]}}
  - {id: s8, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb08]}}
  - {id: s9, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb09]}}
  - {id: s10, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb10]}}
  - {id: s11, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb11]}}
  - {id: s12, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb12]}}
  - {id: s13, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb13]}}
  - {id: s14, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb14]}}
  - {id: s15, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb15]}}
  - {id: s16, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb16]}}
  - {id: s17, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb17]}}
  - {id: s18, gpus_per_instance: 4, run: {started_at: '2026-10-08T12:00:00Z', nodes: [gb18]}}
  - {id: moe, budget: lab, instances: 16, gpus_per_instance: 4, min_runtime: 1h, segment: 16}
expect:
  start: [moe]
  preempt: 16
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 64
  objective: 86738432
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
