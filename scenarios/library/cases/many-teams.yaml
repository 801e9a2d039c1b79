# Among 62 teams, the one that has used nothing goes before one that has used 45%.
now: 2026-10-09T12:00:00Z
nodes:
  - {id: h1, gpus: 8, gpu_type: H100}
  - {id: 'a[1-9]', gpus: 8, gpu_type: A100}
budgets:
  - {id: starved, share: 1}
  - {id: fed, share: 1, used_gpu_hours: 97.5}
  - {id: t0, share: 1, used_gpu_hours: 108.4}
  - {id: t1, share: 1, used_gpu_hours: 108.6}
  - {id: t2, share: 1, used_gpu_hours: 108.8}
  - {id: t3, share: 1, used_gpu_hours: 109.0}
  - {id: t4, share: 1, used_gpu_hours: 109.2}
  - {id: t5, share: 1, used_gpu_hours: 109.4}
  - {id: t6, share: 1, used_gpu_hours: 109.6}
  - {id: t7, share: 1, used_gpu_hours: 109.8}
  - {id: t8, share: 1, used_gpu_hours: 110.0}
  - {id: t9, share: 1, used_gpu_hours: 110.2}
  - {id: t10, share: 1, used_gpu_hours: 110.4}
  - {id: t11, share: 1, used_gpu_hours: 110.6}
  - {id: t12, share: 1, used_gpu_hours: 110.8}
  - {id: t13, share: 1, used_gpu_hours: 111.0}
  - {id: t14, share: 1, used_gpu_hours: 111.2}
  - {id: t15, share: 1, used_gpu_hours: 111.4}
  - {id: t16, share: 1, used_gpu_hours: 111.6}
  - {id: t17, share: 1, used_gpu_hours: 111.8}
  - {id: t18, share: 1, used_gpu_hours: 112.0}
  - {id: t19, share: 1, used_gpu_hours: 112.2}
  - {id: t20, share: 1, used_gpu_hours: 112.4}
  - {id: t21, share: 1, used_gpu_hours: 112.6}
  - {id: t22, share: 1, used_gpu_hours: 112.8}
  - {id: t23, share: 1, used_gpu_hours: 113.0}
  - {id: t24, share: 1, used_gpu_hours: 113.2}
  - {id: t25, share: 1, used_gpu_hours: 113.4}
  - {id: t26, share: 1, used_gpu_hours: 113.6}
  - {id: t27, share: 1, used_gpu_hours: 113.8}
  - {id: t28, share: 1, used_gpu_hours: 114.0}
  - {id: t29, share: 1, used_gpu_hours: 114.2}
  - {id: t30, share: 1, used_gpu_hours: 114.4}
  - {id: t31, share: 1, used_gpu_hours: 114.6}
  - {id: t32, share: 1, used_gpu_hours: 114.8}
  - {id: t33, share: 1, used_gpu_hours: 115.0}
  - {id: t34, share: 1, used_gpu_hours: 115.2}
  - {id: t35, share: 1, used_gpu_hours: 115.4}
  - {id: t36, share: 1, used_gpu_hours: 115.6}
  - {id: t37, share: 1, used_gpu_hours: 115.8}
  - {id: t38, share: 1, used_gpu_hours: 116.0}
  - {id: t39, share: 1, used_gpu_hours: 116.2}
  - {id: t40, share: 1, used_gpu_hours: 116.4}
  - {id: t41, share: 1, used_gpu_hours: 116.6}
  - {id: t42, share: 1, used_gpu_hours: 116.8}
  - {id: t43, share: 1, used_gpu_hours: 117.0}
  - {id: t44, share: 1, used_gpu_hours: 117.2}
  - {id: t45, share: 1, used_gpu_hours: 117.4}
  - {id: t46, share: 1, used_gpu_hours: 117.6}
  - {id: t47, share: 1, used_gpu_hours: 117.8}
  - {id: t48, share: 1, used_gpu_hours: 118.0}
  - {id: t49, share: 1, used_gpu_hours: 118.2}
  - {id: t50, share: 1, used_gpu_hours: 118.4}
  - {id: t51, share: 1, used_gpu_hours: 118.6}
  - {id: t52, share: 1, used_gpu_hours: 118.8}
  - {id: t53, share: 1, used_gpu_hours: 119.0}
  - {id: t54, share: 1, used_gpu_hours: 119.2}
  - {id: t55, share: 1, used_gpu_hours: 119.4}
  - {id: t56, share: 1, used_gpu_hours: 119.6}
  - {id: t57, share: 1, used_gpu_hours: 119.8}
  - {id: t58, share: 1, used_gpu_hours: 120.0}
  - {id: t59, share: 1, used_gpu_hours: 120.2}
jobs:
  - {id: fed, budget: fed, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [H100]}
  - {id: starved, budget: starved, gpus_per_instance: 8, min_runtime: 1h, gpu_types: [H100]}
expect:
  start: [starved]
  preempt: []
  rights:
    booked_gpus: 0
    turns: []
    debug_jobs: 0
    floor_gpus: 0
    share_gpus: 0
  objective: 10845496
  terms: 3
  weights: {first_half: 550, second_half: 400, beyond: 200, behind: 200, debug: 2500, preempt: 100, lost_work: 150,
    untimely: 3000, brief: 5, spare: 8, preempt_spare: 400, move: 1, over_budget: 32, funded: 64, horizon_hours: 12}
