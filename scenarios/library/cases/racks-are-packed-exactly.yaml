# Six gangs, each in one rack, fill two racks of ten nodes in only one way.
# Optimum: 5 + 3 + 2 and 4 + 4 + 2 start all 20 nodes. The largest first gives 5 + 4 and 4 + 3 + 2, which is 18.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: 'a[01-10]', gpus: 4, domain: a}
  - {id: 'b[01-10]', gpus: 4, domain: b}
budgets:
  - {id: lab, share: 1}
jobs:
  - {id: five, budget: lab, instances: 5, gpus_per_instance: 4, min_runtime: 1h, segment: 5}
  - {id: four-a, budget: lab, instances: 4, gpus_per_instance: 4, min_runtime: 1h, segment: 4}
  - {id: four-b, budget: lab, instances: 4, gpus_per_instance: 4, min_runtime: 1h, segment: 4}
  - {id: three, budget: lab, instances: 3, gpus_per_instance: 4, min_runtime: 1h, segment: 3}
  - {id: two-a, budget: lab, instances: 2, gpus_per_instance: 4, min_runtime: 1h, segment: 2}
  - {id: two-b, budget: lab, instances: 2, gpus_per_instance: 4, min_runtime: 1h, segment: 2}
expect:
  start: 6
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 80
  objective: 108454960
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
