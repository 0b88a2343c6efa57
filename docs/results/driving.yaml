# What `make results` runs for driving.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
tables:
  main:
    overrides: &main >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] report=false
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: "SHAIL, the authors' set-up", overrides: experiment=shail_paper, with: planner.shield.tail_ticks=0}
      - {name: HAIL, overrides: experiment=hail}
      - {name: GAIL, overrides: experiment=gail}
      - {name: cloning, overrides: experiment=bc}
      - &plain_cruise
        name: "shielded cruise, tuned, without foresight"
        overrides: policy=shielded_cruise policy.speed_mps=7 planner=relative
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - {name: IDM, overrides: policy=idm policy.speed_mps=8}
      - {name: cruise, overrides: policy=cruise}
      - {name: human, overrides: policy=expert}
  reward:
    overrides: *main
    leads: [arrival_rate, rwse_10s_all_m]
    rows:
      - {name: "**the default**"}
      - name: "the control: a constant for the learned reward"
        overrides: >-
          discriminator=constant reward.per_tick=-0.3 cloning.lasting_weight=0.3 learner=ppo_driving
      - {name: "shielded cruise, tuned", overrides: policy=shielded_cruise policy.speed_mps=7}
      - {name: "shielded cruise, at its usual 6 m/s", overrides: policy=shielded_cruise}
  guarantee:
    overrides: *main
    columns: &safety [arrival_rate, collision_rate, at_fault_collision_rate, blocking_collision_rate, hard_brake_rate, rwse_10s_all_m, unexplained_collision_rate]
    rows:
      - {name: "**guaranteed**", overrides: planner=guaranteed}
      - {name: "**the default**"}
      - {name: "the default's driver, without foresight", overrides: planner=relative, policy_of: [*main]}
      - {name: "the default's driver, escaping at 4 m/s²", overrides: planner.foresight.escape_mps2=4, policy_of: [*main]}
      - {name: "shielded cruise, guaranteed", overrides: policy=shielded_cruise policy.speed_mps=7 planner=guaranteed}
  price:
    overrides: *main
    columns: *safety
    chart: price.svg
    rows_are: "most acceleration, most braking, least braking (m/s²), reaction (s)"
    rows:
      - name: "1, 5, 5, 0"
        with: planner=guaranteed planner.guarantee={max_accel_mps2:1,max_brake_mps2:5,min_brake_mps2:5,reaction_s:0}
        policy_of: &guaranteed [*main, planner=guaranteed]
      - {name: "2, 8, 5, 0.3", policy_of: *guaranteed}
      - name: "3, 8, 4, 0.5"
        with: planner=guaranteed planner.guarantee={max_accel_mps2:3,max_brake_mps2:8,min_brake_mps2:4,reaction_s:0.5}
        policy_of: *guaranteed
      - name: "3, 8, 4, 0.75"
        with: planner=guaranteed planner.guarantee={max_accel_mps2:3,max_brake_mps2:8,min_brake_mps2:4,reaction_s:0.75}
        policy_of: *guaranteed
      - name: "3.5, 8, 4, 1"
        with: planner=guaranteed planner.guarantee={max_accel_mps2:3.5,max_brake_mps2:8,min_brake_mps2:4,reaction_s:1}
        policy_of: *guaranteed
      - name: "4, 10, 3, 1.5"
        with: planner=guaranteed planner.guarantee={max_accel_mps2:4,max_brake_mps2:10,min_brake_mps2:3,reaction_s:1.5}
        policy_of: *guaranteed
  elsewhere:
    overrides: report=false
    columns: *safety
    rows:
      - name: "EP0, guaranteed"
        with: &EP0 data.path=DR_USA_Intersection_EP0 data.train=[0,1,2,3] data.val=[4] data.test=[5]
        overrides: planner=guaranteed train.rounds=50
      - {name: "EP0, the default", with: *EP0, overrides: train.rounds=50}
      - name: "SR, guaranteed"
        with: &SR data.path=DR_USA_Roundabout_SR data.train=[0,1,2] data.val=[3] data.test=[4,5]
        overrides: planner=guaranteed train.rounds=50
      - {name: "SR, the default", with: *SR, overrides: train.rounds=50}
      - name: "GL, guaranteed"
        with: &GL data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5] data.test=[6,7]
        overrides: planner=guaranteed train.rounds=50
      - {name: "GL, the default", with: *GL, overrides: train.rounds=50}
  alone:
    overrides: *main
    columns: [arrival_rate, at_fault_collision_rate, rwse_10s_all_m, rwse_10s_m, accel_jsd]
    rows:
      - {name: the learned reward alone, overrides: experiment=shail_pure}
      - name: "a new policy on that reward, frozen"
        overrides: experiment=shail_pure discriminator=frozen
        reward_of: [*main, experiment=shail_pure]
  transfer:
    overrides: >-
      data.path=DR_USA_Roundabout_SR data.train=[0,1,2] data.val=[3] data.test=[4,5] report=false
    rows:
      - name: "a new policy on FT's frozen reward"
        overrides: experiment=shail_pure discriminator=frozen train.rounds=100
        reward_of: [*main, experiment=shail_pure]
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - {name: "shielded cruise, at FT's tuned speed", overrides: policy=shielded_cruise policy.speed_mps=7}
  fine_tuning:
    overrides: >-
      data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5] data.test=[6,7] report=false
    leads: [arrival_rate, rwse_10s_all_m]
    rows:
      - {name: "FT's driver, fine-tuned", overrides: train.rounds=50, starts_from: [*main]}
      - {name: "FT's driver, as it is", policy_of: [*main]}
      - {name: from scratch, overrides: train.rounds=50}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
  ablations:
    overrides: *main
    leads: [arrival_rate, rwse_10s_all_m]
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: no shield, overrides: experiment=hail}
      - name: the authors' options
        overrides: experiment=shail_gail planner.targets_mps=[0,1,2,4,6,8,10] planner.relative=false
      - {name: no cloning, overrides: experiment=shail_gail cloning.steps=0 cloning.lasting_weight=0}
      - {name: no discriminator, overrides: experiment=shail_gail discriminator=constant cloning.lasting_weight=0.1}
      - *plain_cruise
  variants:
    overrides: *main
    seeds: [0]
    rows:
      - {name: no penalties, overrides: experiment=shail_gail reward.env_weight=0 reward.per_tick=0}
      - {name: AIRL, overrides: experiment=shail_airl}
      - {name: DQN, overrides: experiment=shail_dqn}
  conditions:
    overrides: *main
    rows:
      - {name: the default, overrides: forecast=heading}
      - {name: shielded cruise, overrides: policy=shielded_cruise forecast=heading}
      - {name: the default, overrides: env.traffic=replay}
      - {name: shielded cruise, overrides: policy=shielded_cruise env.traffic=replay}
  intersection:
    overrides: >-
      data.path=DR_USA_Intersection_EP0 data.train=[0,1,2,3] data.val=[4] data.test=[5] report=false
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: "shielded cruise, without foresight", overrides: policy=shielded_cruise planner=relative}
      - {name: human, overrides: policy=expert}
  paper:
    overrides: >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3] data.val=[14,15] data.test=[4] report=false
    columns: [success_rate, rwse_10s_m, speed_error_mps, accel_jsd]
    rows:
      - {name: "**the default**"}
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: "SHAIL, the authors' set-up", overrides: experiment=shail_paper, with: planner.shield.tail_ticks=0}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - name: "*published: SHAIL*"
        published: {success_rate: 0.604, rwse_10s_m: 17.1, speed_error_mps: 1.50, accel_jsd: 0.296}
      - name: "*published: GAIL*"
        published: {success_rate: 0.498, rwse_10s_m: 16.6, speed_error_mps: 1.60, accel_jsd: 0.041}
      - name: "*published: IDM*"
        published: {success_rate: 0.569, rwse_10s_m: 21.0, speed_error_mps: 1.45, accel_jsd: 0.061}
      - {name: "with GAIL, in replay", overrides: experiment=shail_gail env.traffic=replay}
      - name: "*published, in replay: SHAIL*"
        published: {success_rate: 0.605, rwse_10s_m: 17.3, speed_error_mps: 1.37, accel_jsd: 0.298}
      - name: "*published, in replay: HAIL*"
        published: {success_rate: 0.319, rwse_10s_m: 19.1, speed_error_mps: 2.18, accel_jsd: 0.323}
      - name: "*published, in replay: GAIL*"
        published: {success_rate: 0.487, rwse_10s_m: 14.8, speed_error_mps: 1.49, accel_jsd: 0.031}
      - name: "*published, in replay: cloning*"
        published: {success_rate: 0.273, rwse_10s_m: 21.3, speed_error_mps: 2.06, accel_jsd: 0.286}
      - name: "*published, in replay: IDM*"
        published: {success_rate: 0.419, rwse_10s_m: 25.5, speed_error_mps: 1.75, accel_jsd: 0.077}
