# What `make results` runs for driving.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
tables:
  main:
    overrides: &main >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] samples=8 report=false trajectories=false
    leads: [collision_rate, energy_score_10s_m, rwse_10s_all_m]
    rows:
      - {name: "**the default**"}
      - {name: cloning alone, overrides: experiment=bc}
      - {name: "the control: a constant reward, tuned", overrides: experiment=control}
      - {name: no shield, overrides: experiment=hail}
      - {name: "a constant reward, and no other change", overrides: discriminator=constant}
      - {name: "shielded cruise, tuned", overrides: policy=shielded_cruise policy.speed_mps=7}
  rules:
    overrides: *main
    rows:
      - {name: random options behind the shield, overrides: policy=random}
      - {name: "shielded cruise, at its usual 6 m/s", overrides: policy=shielded_cruise}
      - {name: IDM, overrides: policy=idm policy.speed_mps=8}
      - {name: cruise, overrides: policy=cruise}
      - {name: the human, overrides: policy=expert}
  guarantee:
    overrides: *main
    columns: [collision_rate, at_fault_collision_rate, blocking_collision_rate, arrival_rate, hard_brake_rate, rwse_10s_all_m, unexplained_collision_rate]
    rows:
      - {name: "**the default**"}
      - {name: "its driver, with the guarantee too", overrides: planner=guaranteed, policy_of: [*main]}
      - name: "its driver, behind the guarantee alone"
        overrides: planner=guaranteed planner.shield=null planner.foresight=null
        policy_of: [*main]
      - {name: "shielded cruise, guaranteed", overrides: policy=shielded_cruise policy.speed_mps=7 planner=guaranteed}
      - name: "shielded cruise, behind the guarantee alone"
        overrides: >-
          policy=shielded_cruise policy.speed_mps=7 planner=guaranteed planner.shield=null
          planner.foresight=null
  price:
    overrides: &plain >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] report=false
    columns: &without_monitor [arrival_rate, collision_rate, at_fault_collision_rate, blocking_collision_rate, hard_brake_rate, rwse_10s_all_m]
    chart: price.svg
    rows_are: "most acceleration, most braking, least braking (m/s²), reaction (s)"
    rows:
      - name: "1, 5, 5, 0"
        overrides: planner=guaranteed planner.guarantee={max_accel_mps2:1,max_brake_mps2:5,min_brake_mps2:5,reaction_s:0}
        policy_of: &guaranteed [*plain, planner=guaranteed]
      - {name: "2, 8, 5, 0.3", policy_of: *guaranteed}
      - name: "3, 8, 4, 0.5"
        overrides: planner=guaranteed planner.guarantee={max_accel_mps2:3,max_brake_mps2:8,min_brake_mps2:4,reaction_s:0.5}
        policy_of: *guaranteed
      - name: "3, 8, 4, 0.75"
        overrides: planner=guaranteed planner.guarantee={max_accel_mps2:3,max_brake_mps2:8,min_brake_mps2:4,reaction_s:0.75}
        policy_of: *guaranteed
      - name: "3.5, 8, 4, 1"
        overrides: planner=guaranteed planner.guarantee={max_accel_mps2:3.5,max_brake_mps2:8,min_brake_mps2:4,reaction_s:1}
        policy_of: *guaranteed
      - name: "4, 10, 3, 1.5"
        overrides: planner=guaranteed planner.guarantee={max_accel_mps2:4,max_brake_mps2:10,min_brake_mps2:3,reaction_s:1.5}
        policy_of: *guaranteed
  elsewhere:
    overrides: train.rounds=50 report=false
    columns: *without_monitor
    rows:
      - name: "EP0, guaranteed"
        overrides: data.path=DR_USA_Intersection_EP0 data.train=[0,1,2,3] data.val=[4] data.test=[5] planner=guaranteed
      - name: "EP0, the default"
        overrides: data.path=DR_USA_Intersection_EP0 data.train=[0,1,2,3] data.val=[4] data.test=[5]
      - name: "SR, guaranteed"
        overrides: data.path=DR_USA_Roundabout_SR data.train=[0,1,2] data.val=[3] data.test=[4,5] planner=guaranteed
      - name: "SR, the default"
        overrides: data.path=DR_USA_Roundabout_SR data.train=[0,1,2] data.val=[3] data.test=[4,5]
      - name: "GL, guaranteed"
        overrides: data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5] data.test=[6,7] planner=guaranteed
      - name: "GL, the default"
        overrides: data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5] data.test=[6,7]
  alone:
    overrides: *plain
    columns: [arrival_rate, at_fault_collision_rate, rwse_10s_all_m]
    rows:
      - {name: the learned reward alone, overrides: experiment=shail_pure}
      - name: "a new policy on that reward, frozen"
        overrides: experiment=shail_pure discriminator=frozen
        reward_of: [*plain, experiment=shail_pure]
  transfer:
    columns: &brief [arrival_rate, collision_rate, at_fault_collision_rate, blocking_collision_rate, rwse_10s_all_m]
    overrides: >-
      data.path=DR_USA_Roundabout_SR data.train=[0,1,2] data.val=[3] data.test=[4,5] report=false
    rows:
      - name: "a new policy on FT's frozen reward"
        overrides: experiment=shail_pure discriminator=frozen train.rounds=100
        reward_of: [*plain, experiment=shail_pure]
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - {name: "shielded cruise, at FT's tuned speed", overrides: policy=shielded_cruise policy.speed_mps=7}
  fine_tuning:
    columns: *brief
    overrides: >-
      data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5] data.test=[6,7] report=false
    rows:
      - {name: "FT's driver, fine-tuned", overrides: train.rounds=50, starts_from: [*plain]}
      - {name: "FT's driver, as it is", policy_of: [*plain]}
      - {name: from scratch, overrides: train.rounds=50}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
  conditions:
    columns: *brief
    overrides: *plain
    rows:
      - {name: the default, overrides: forecast=heading}
      - {name: shielded cruise, overrides: policy=shielded_cruise forecast=heading}
      - {name: the default, overrides: env.traffic=replay}
      - {name: shielded cruise, overrides: policy=shielded_cruise env.traffic=replay}
  paper:
    overrides: >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3] data.val=[14,15] data.test=[4] report=false
    columns: [success_rate, rwse_10s_m, speed_error_mps]
    rows:
      - name: "the default, measured with release 1.1.0"
        published: {success_rate: 0.988, rwse_10s_m: 9.0, speed_error_mps: 0.57}
      - {name: "SHAIL, the authors' set-up", overrides: experiment=shail_paper}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - name: "*published: SHAIL*"
        published: {success_rate: 0.604, rwse_10s_m: 17.1, speed_error_mps: 1.50}
      - name: "*published: GAIL*"
        published: {success_rate: 0.498, rwse_10s_m: 16.6, speed_error_mps: 1.60}
      - name: "*published: IDM*"
        published: {success_rate: 0.569, rwse_10s_m: 21.0, speed_error_mps: 1.45}
      - {name: "shielded cruise, in replay", overrides: policy=shielded_cruise env.traffic=replay}
      - name: "*published, in replay: SHAIL*"
        published: {success_rate: 0.605, rwse_10s_m: 17.3, speed_error_mps: 1.37}
      - name: "*published, in replay: HAIL*"
        published: {success_rate: 0.319, rwse_10s_m: 19.1, speed_error_mps: 2.18}
      - name: "*published, in replay: GAIL*"
        published: {success_rate: 0.487, rwse_10s_m: 14.8, speed_error_mps: 1.49}
      - name: "*published, in replay: cloning*"
        published: {success_rate: 0.273, rwse_10s_m: 21.3, speed_error_mps: 2.06}
      - name: "*published, in replay: IDM*"
        published: {success_rate: 0.419, rwse_10s_m: 25.5, speed_error_mps: 1.75}
