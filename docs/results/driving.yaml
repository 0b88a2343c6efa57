# What `make results` runs for driving.md. experiments/benchmarks/results.py explains the keys.
seeds: [0, 1, 2]
tables:
  main:
    overrides: &main >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
      data.test=[16,17,18,19,20,21,22,23,24,25] report=false
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: "SHAIL, the authors' set-up", overrides: experiment=shail_paper}
      - {name: HAIL, overrides: experiment=hail}
      - {name: GAIL, overrides: experiment=gail}
      - {name: cloning, overrides: experiment=bc}
      - {name: "shielded cruise, tuned", overrides: policy=shielded_cruise policy.speed_mps=7}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - {name: IDM, overrides: policy=idm policy.speed_mps=8}
      - {name: cruise, overrides: policy=cruise}
      - {name: human, overrides: policy=expert}
  reward:
    overrides: *main
    leads: true
    rows:
      - {name: "**the default**"}
      - name: "the control: a constant for the learned reward"
        overrides: >-
          discriminator=constant reward.per_tick=-0.3 cloning.lasting_weight=0.3 learner=ppo_driving
      - {name: "shielded cruise, tuned", overrides: policy=shielded_cruise policy.speed_mps=7}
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
    leads: true
    rows:
      - {name: "FT's driver, fine-tuned", overrides: train.rounds=50, starts_from: [*main]}
      - {name: "FT's driver, as it is", policy_of: [*main]}
      - {name: from scratch, overrides: train.rounds=50}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
  ablations:
    overrides: *main
    leads: true
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: no shield, overrides: experiment=hail}
      - name: the authors' options
        overrides: experiment=shail_gail planner.targets_mps=[0,1,2,4,6,8,10] planner.relative=false
      - {name: no cloning, overrides: experiment=shail_gail cloning.steps=0 cloning.lasting_weight=0}
      - {name: no discriminator, overrides: experiment=shail_gail discriminator=constant cloning.lasting_weight=0.1}
      - {name: "shielded cruise, tuned", overrides: policy=shielded_cruise policy.speed_mps=7}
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
      - {name: with GAIL, overrides: experiment=shail_gail forecast=heading}
      - {name: shielded cruise, overrides: policy=shielded_cruise forecast=heading}
      - {name: with GAIL, overrides: experiment=shail_gail env.traffic=replay}
      - {name: shielded cruise, overrides: policy=shielded_cruise env.traffic=replay}
  intersection:
    overrides: >-
      data.path=DR_USA_Intersection_EP0 data.train=[0,1,2,3] data.val=[4] data.test=[5] report=false
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: shielded cruise, overrides: policy=shielded_cruise}
      - {name: human, overrides: policy=expert}
  paper:
    overrides: >-
      data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3] data.val=[14,15] data.test=[4] report=false
    columns: [success_rate, rwse_10s_m, speed_error_mps, accel_jsd]
    rows:
      - {name: with GAIL, overrides: experiment=shail_gail}
      - {name: "SHAIL, the authors' set-up", overrides: experiment=shail_paper}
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
