# The manual's tables of results. `Table` and `Row` in results.py explain the keys.

driving:
  page: tasks/driving.md
  folder: &tracks interaction/recorded_trackfiles
  overrides: &main >-
    data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13] data.val=[14,15]
    data.test=[16,17,18,19,20,21,22,23,24,25] samples=8 trajectories=false
  columns: [collision_rate, told_apart, jerk_w1_mps3, accel_w1_mps2, energy_score_10s_m]
  leads: [collision_rate, accel_w1_mps2, energy_score_10s_m]
  rows:
    - {name: "**the default**"}
    - {name: cloning alone, overrides: train.rounds=0, lead: true}
    - {name: a tuned constant reward, overrides: experiment=constant_reward, lead: true}
    - {name: an untuned one, overrides: discriminator=constant, lead: true}
    - {name: trained without a shield, overrides: planner=unshielded, lead: true}
    - {name: its frozen reward, overrides: discriminator=frozen, reward_of: *main, lead: true}
    - {name: its mean option, overrides: deterministic=true, policy_of: *main}
    - {name: its shield taken off, overrides: planner=unshielded, policy_of: *main}
    - {name: shielded cruise, overrides: policy=shielded_cruise policy.speed_mps=7}
    - {name: blind cruise, overrides: policy=cruise}
    - {name: the human, overrides: policy=expert}

guarantee:
  page: tasks/driving.md
  folder: *tracks
  overrides: *main
  columns: [collision_rate, hard_brake_rate]
  rows:
    - {name: the default}
    - {name: the guarantee added, overrides: planner=guaranteed, policy_of: *main}
    - name: the guarantee alone
      overrides: planner=guaranteed planner.shield=null planner.foresight=null
      policy_of: *main

paper:
  page: tasks/driving.md
  folder: *tracks
  overrides: data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3] data.val=[14,15] data.test=[4]
  columns: [success_rate, rwse_10s_m]
  rows:
    - {name: "**the default**"}
    - {name: shielded cruise, overrides: policy=shielded_cruise}
    - {name: the authors' set-up, overrides: experiment=shail_paper}
    - {name: "*published: SHAIL*", published: {success_rate: 0.604, rwse_10s_m: 17.1}}
    - {name: "*published: GAIL*", published: {success_rate: 0.498, rwse_10s_m: 16.6}}

steering:
  page: tasks/steering.md
  folder: *tracks
  overrides: *main
  columns: [collision_rate, told_apart, jerk_w1_mps3, accel_w1_mps2, energy_score_10s_m]
  leads: [collision_rate, energy_score_10s_m]
  rows:
    - {name: "**learned**", overrides: experiment=steering}
    - {name: lane follower, overrides: experiment=steering policy=lane_follower, lead: true}
    - {name: cloning alone, overrides: experiment=steering train.rounds=0, lead: true}

town:
  page: tasks/steering.md
  overrides: >-
    experiment=town data.synthetic.recordings=10 data.train=[0,1,2,3] data.val=[4]
    data.test=[6,7,8,9] trajectories=false
  columns: [arrival_rate, collision_rate, red_light_rate, avoidable_red_light_rate, ade_5s_m]
  rows:
    - {name: "**learned**"}
    - {name: lane follower, overrides: policy=lane_follower}

intersection:
  page: tasks/steering.md
  folder: *tracks
  overrides: >-
    experiment=steering data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5]
    data.test=[6,7] trajectories=false
  columns: &brief [collision_rate, arrival_rate, ade_5s_m]
  rows:
    - {name: "**learned**"}
    - name: lane follower
      overrides: >-
        policy=lane_follower policy.lateral_mps2=3.6 policy.line_mps=4.7 policy.headway_s=0.7
        policy.accel_mps2=0.6

unseen:
  page: tasks/steering.md
  folder: *tracks
  overrides: >-
    experiment=steering
    data.path=[DR_USA_Roundabout_FT,DR_USA_Intersection_EP0,DR_USA_Intersection_GL,DR_USA_Roundabout_SR]
    data.train=[[0,1,2,3,5,6,7,8,9,10,11,12,13],[0,1,2,3],[0,1,2,3,4],[]]
    data.val=[[14,15],[4],[5],[]] data.test=[[],[],[],[4,5]] trajectories=false
  columns: *brief
  rows:
    - {name: "**learned**"}
    - {name: lane follower, overrides: policy=lane_follower}

traffic:
  page: tasks/traffic.md
  folder: *tracks
  overrides: >-
    experiment=traffic data.path=DR_USA_Roundabout_FT data.train=[0,1,2,3,5,6,7,8,9,10,11,12,13]
    data.val=[14,15] data.test=[16,17,18,19,20,21,22,23,24,25] trajectories=false
  columns: &flow
    - collision_rate
    - arrival_rate
    - trip_time_ratio
    - wait_mean_s
    - hard_brake_rate
    - told_apart
    - rwse_10s_all_m
    - same_order_rate
  rows:
    - {name: "**learned**"}
    - name: lane follower
      overrides: &follower >-
        policy=lane_follower policy.limit_share=1 policy.lateral_mps2=2.8 policy.line_mps=2.2
        policy.headway_s=0.3 policy.accel_mps2=2.1
    - {name: cloning alone, overrides: train.rounds=0}
    - {name: without reservations, overrides: planner.reserves=false}

traffic_intersection:
  page: tasks/traffic.md
  folder: *tracks
  overrides: >-
    experiment=traffic data.path=DR_USA_Intersection_GL data.train=[0,1,2,3,4] data.val=[5]
    data.test=[6,7] trajectories=false
  columns: *flow
  rows:
    - {name: "**learned**"}
    - name: lane follower
      overrides: >-
        policy=lane_follower policy.limit_share=1 policy.lateral_mps2=3.9 policy.line_mps=1.4
        policy.headway_s=1.2 policy.accel_mps2=1.9
    - {name: cloning alone, overrides: train.rounds=0}

traffic_unseen:
  page: tasks/traffic.md
  folder: *tracks
  overrides: >-
    experiment=traffic
    data.path=[DR_USA_Roundabout_FT,DR_USA_Intersection_EP0,DR_USA_Intersection_GL,DR_USA_Roundabout_SR]
    data.train=[[0,1,2,3,5,6,7,8,9,10,11,12,13],[0,1,2,3],[0,1,2,3,4],[]]
    data.val=[[14,15],[4],[5],[]] data.test=[[],[],[],[4,5]] trajectories=false
  columns: *flow
  rows:
    - {name: "**learned**"}
    - {name: lane follower, overrides: *follower}
    - {name: cloning alone, overrides: train.rounds=0}

rooms:
  page: tasks/learned-options.md
  columns: [option_boundary_f1, option_accuracy]
  rows:
    - {name: latent options, overrides: experiment=rooms}

rooms_transfer:
  page: tasks/learned-options.md
  overrides: experiment=rooms_transfer
  columns: [kiloticks_to_solve, success_rate]
  rows:
    - {name: "**latent options**", options_of: experiment=rooms}
    - name: flat PPO
      overrides: >-
        planner=flat learner.n_steps=16 learner.n_epochs=4 learner.ent_coef=0.03 learner.gamma=0.99
        learner.gae_lambda=0.95 train.rounds=200 train.validate_every=4

rooms_learning:
  page: tasks/learned-options.md
  overrides: experiment=rooms_transfer
  columns: [kiloticks_to_solve, success_rate]
  rows:
    - name: "**options that go on learning**"
      overrides: option_critic.enabled=true
      options_of: experiment=rooms
      seeds: &five [0, 1, 2, 3, 4]
    - {name: frozen options, options_of: experiment=rooms, seeds: *five}

four_rooms:
  page: tasks/learned-options.md
  overrides: experiment=four_rooms
  columns: [kiloticks_to_recover, ticks_mean, option_ticks_mean]
  rows:
    - {name: "**option-critic**", seeds: *five}
    - name: flat PPO
      overrides: >-
        planner=flat option_critic.enabled=false learner.n_steps=32 learner.n_epochs=8
        learner.learning_rate=0.008 learner.ent_coef=0.1 learner.gae_lambda=0.95
        env.first_rounds=196 train.rounds=392
      seeds: *five

cubes:
  page: tasks/learned-options.md
  overrides: experiment=cubes
  columns: &success [success_rate]
  leads: *success
  rows:
    - {name: "**servos**", seeds: *five}
    - name: flat cloning
      overrides: &cloned planner=flat policy.hidden=[256,256] cloning.steps=600 cloning.learning_rate=0.005
      seeds: *five
      lead: true
    - name: flat GAIL after that
      overrides: >-
        planner=flat policy.hidden=[256,256] cloning.steps=600 cloning.learning_rate=0.005
        train.rounds=20 learner.learning_rate=3e-5 cloning.lasting_weight=0.1
      seeds: *five
      lead: true

cubes_5:
  page: tasks/learned-options.md
  overrides: experiment=cubes env.demo_episodes=5 env.test_episodes=12
  columns: *success
  rows: &ways
    - {name: "**servos**", seeds: *five}
    - {name: flat cloning, overrides: *cloned, seeds: *five}

cubes_80:
  page: tasks/learned-options.md
  overrides: experiment=cubes env.demo_episodes=80 env.test_episodes=12
  columns: *success
  rows: *ways

continuous:
  page: tasks/continuous.md
  folder: experts
  overrides: experiment=continuous demo_stride=20
  columns: [normalized_score]
  rows:
    - {name: "**Walker2d**", overrides: env.id=Walker2d-v4 demos=Walker2d-v4.npz}
    - name: cloning alone
      overrides: env.id=Walker2d-v4 demos=Walker2d-v4.npz train.rounds=0 cloning.steps=1000
    - {name: "**Ant**", overrides: env.id=Ant-v4 demos=Ant-v4.npz}
    - name: cloning alone
      overrides: env.id=Ant-v4 demos=Ant-v4.npz train.rounds=0 cloning.steps=1000
    - {name: "**Hopper**", overrides: env.id=Hopper-v4 demos=Hopper-v4.npz}
    - {name: from states alone, overrides: env.id=Hopper-v4 demos=Hopper-v4.npz demo_actions=false}
    - name: cloning alone
      overrides: env.id=Hopper-v4 demos=Hopper-v4.npz train.rounds=0 cloning.steps=1000
    - {name: "**HalfCheetah**", overrides: env.id=HalfCheetah-v4 demos=HalfCheetah-v4.npz}
    - name: from states alone
      overrides: env.id=HalfCheetah-v4 demos=HalfCheetah-v4.npz demo_actions=false
      seeds: [0]
    - name: cloning alone
      overrides: env.id=HalfCheetah-v4 demos=HalfCheetah-v4.npz train.rounds=0 cloning.steps=1000

atari:
  page: tasks/atari.md
  overrides: env.workers=0
  columns: [normalized_score, return_mean, expert_return_mean]
  rows:
    - {name: Pong, overrides: experiment=pong, seeds: [0]}
    - {name: Freeway, overrides: experiment=freeway, seeds: [0]}
    - {name: without cloning, overrides: experiment=freeway_adversarial, seeds: [0]}
    - {name: always UP, overrides: experiment=freeway policy=hold}
