# The settings by which each config option of release 1.0.0 can be recognised in a stored run.
# That release did not record a run's options. Only a migration that renames a key changes this.
discriminator:
  airl: {discriminator._target_: discriminators.Airl, discriminator.max_logit: 5.0, discriminator.absorbing_ticks: 20.0,
    discriminator.gradient_penalty: 0.0, discriminator.learning_rate: 0.001, discriminator.batch_size: 512}
  airl_driving: {discriminator._target_: discriminators.Airl, discriminator.max_logit: 5.0,
    discriminator.gradient_penalty: 0.0, discriminator.learning_rate: 0.001, discriminator.steps: 16,
    discriminator.batch_size: 512}
  constant: {discriminator._target_: discriminators.Constant, discriminator.value: -0.1}
  frozen: {discriminator.checkpoint: best}
  gail: {discriminator._target_: discriminators.Gail, discriminator.max_logit: 5.0, discriminator.absorbing_ticks: 100.0,
    discriminator.gradient_penalty: 0.0, discriminator.learning_rate: 0.001, discriminator.batch_size: 512,
    discriminator.action_noise: 0.0}
  gail_atari: {discriminator._target_: discriminators.Gail, discriminator.max_logit: 5.0, discriminator.gradient_penalty: 1.0,
    discriminator.batch_size: 512, discriminator.action_noise: 0.0}
  gail_driving: {discriminator._target_: discriminators.Gail}
  gail_pixels: {discriminator._target_: discriminators.Gail, discriminator.max_logit: 5.0, discriminator.gradient_penalty: 0.0,
    discriminator.learning_rate: 0.0005, discriminator.batch_size: 128, discriminator.action_noise: 0.0}
  gail_short: {discriminator._target_: discriminators.Gail, discriminator.max_logit: 5.0, discriminator.absorbing_ticks: 30.0,
    discriminator.gradient_penalty: 0.0, discriminator.steps: 16, discriminator.batch_size: 512,
    discriminator.action_noise: 0.0}
  imitation: {discriminator._target_: discriminators.Gail, discriminator.max_logit: 5.0, discriminator.absorbing_ticks: 100.0,
    discriminator.gradient_penalty: 0.0, discriminator.learning_rate: 0.001, discriminator.batch_size: 512,
    discriminator.action_noise: 0.0, discriminator.net._target_: discriminators.imitation_net,
    discriminator.net.kind: BasicRewardNet}
  imitation_frozen: {discriminator._target_: discriminators.FrozenRewardNet}
  paper: {discriminator._target_: discriminators.Gail, discriminator.reward_form: positive,
    discriminator.gradient_penalty: 0.0, discriminator.action_noise: 2.0}
  wasserstein: {discriminator._target_: discriminators.Gail, discriminator.max_logit: 5.0, discriminator.absorbing_ticks: 100.0,
    discriminator.gradient_penalty: 10.0, discriminator.learning_rate: 0.001, discriminator.batch_size: 512,
    discriminator.objective: wasserstein, discriminator.action_noise: 0.0}
env:
  atari: {env._target_: experiments.tasks.AtariTask, env.num_envs: 16, env.max_ticks: 108000,
    env.demo_episodes: 16, env.val_episodes: 4, env.test_episodes: 16, env.game: pong, env.preset: deepmind,
    env.demo_sticky: 0.03, env.hide_score: true}
  doors: {env._target_: experiments.tasks.GymTask, env.num_envs: 32, env.max_ticks: 10000, env.expert._target_: planners.DoorsExpert,
    env.demo_episodes: 2000, env.val_episodes: 100, env.test_episodes: 500, env.id: hrl/Doors-v0,
    env.select_by_return: false}
  driving: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer}
  gym: {env._target_: experiments.tasks.GymTask, env.num_envs: 16, env.max_ticks: 10000, env.demo_episodes: 50,
    env.val_episodes: 30, env.test_episodes: 100, env.select_by_return: true}
  highway: {env._target_: experiments.tasks.GymTask, env.num_envs: 8, env.max_ticks: 10000,
    env.expert._target_: planners.ShieldedCruise, env.expert.speed_mps: 9, env.expert.planner._target_: planners.VelocityPlanner,
    env.expert.planner.shield._target_: planners.Shield, env.expert.planner.shield.margin_long_m: 1,
    env.expert.planner.shield.margin_lat_m: 1, env.demo_episodes: 60, env.val_episodes: 20,
    env.test_episodes: 200, env.id: hrl/Highway-v0, env.kwargs.scene: roundabout, env.select_by_return: true,
    env.info_means.collision_rate: crashed, env.info_means.distance_m: distance_m}
  mountain_car: {env._target_: experiments.tasks.GymTask, env.num_envs: 16, env.max_ticks: 10000,
    env.expert._target_: planners.MountainCarExpert, env.demo_episodes: 50, env.val_episodes: 30,
    env.test_episodes: 100, env.id: MountainCar-v0, env.select_by_return: true}
  shared_driving: {env._target_: experiments.tasks.SharedDrivingTask, env.num_envs: 80, env.observer._target_: hrl.driving.Observer,
    env.controlled_share: 1.0, env.window_ticks: 1500}
  two_goals: {env._target_: experiments.tasks.GymTask, env.num_envs: 32, env.max_ticks: 10000,
    env.expert._target_: planners.TwoGoalsExpert, env.demo_episodes: 1000, env.val_episodes: 100,
    env.test_episodes: 500, env.id: hrl/TwoGoals-v0, env.kwargs.goal: red, env.select_by_return: true}
experiment:
  atari:
    env._target_: experiments.tasks.AtariTask
    env.num_envs: 16
    env.max_ticks: 108000
    env.demo_episodes: 16
    env.val_episodes: 4
    env.test_episodes: 16
    env.game: pong
    env.preset: deepmind
    env.demo_sticky: 0.03
    env.hide_score: true
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield: null
    policy.hidden: [128, 128, 128]
    learner._target_: hrl.learners.OptionsPPO
    learner.n_steps: 64
    learner.batch_size: 256
    learner.gamma: 0.97
    learner.n_epochs: 8
    learner.gae_lambda: 0.8
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.gradient_penalty: 1.0
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 20000
    cloning.lasting_weight: 3.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.validate_every: 50
    train.random_share: 0.0
    train.buffer_size: 60000
  bc: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer,
    planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield, learner._target_: hrl.learners.OptionsPPO,
    discriminator._target_: discriminators.Gail}
  freeway:
    env._target_: experiments.tasks.AtariTask
    env.num_envs: 16
    env.max_ticks: 108000
    env.demo_episodes: 12
    env.val_episodes: 4
    env.test_episodes: 16
    env.game: freeway
    env.preset: deepmind
    env.demo_sticky: 0.1
    env.observation: ram
    env.stack: 1
    env.ram_bytes: [14, 106, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117]
    env.hide_score: true
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield: null
    policy.hidden: [128, 128, 128]
    learner._target_: hrl.learners.OptionsPPO
    learner.n_steps: 64
    learner.batch_size: 256
    learner.gamma: 0.97
    learner.n_epochs: 8
    learner.gae_lambda: 0.8
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.gradient_penalty: 1.0
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 10000
    cloning.lasting_weight: 3.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.validate_every: 50
    train.random_share: 0.0
    train.buffer_size: 60000
  gail: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer,
    planner._target_: null, learner._target_: hrl.learners.OptionsPPO, learner.n_steps: 64,
    learner.batch_size: 2048, learner.gae_lambda: 0.99, discriminator._target_: discriminators.Gail}
  gym:
    env._target_: experiments.tasks.GymTask
    env.num_envs: 16
    env.max_ticks: 10000
    env.demo_episodes: 50
    env.val_episodes: 30
    env.test_episodes: 100
    env.select_by_return: true
    planner._target_: planners.ActionRepeat
    planner.ticks: [4]
    learner._target_: hrl.learners.OptionsPPO
    learner.learning_rate: 0.001
    learner.n_steps: 64
    learner.batch_size: 256
    learner.n_epochs: 4
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.absorbing_ticks: 100.0
    discriminator.gradient_penalty: 0.0
    discriminator.learning_rate: 0.001
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 0
    cloning.lasting_weight: 0.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.random_share: 0.0
    train.buffer_size: 20000
  hail: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer,
    planner._target_: planners.VelocityPlanner, planner.shield: null, learner._target_: hrl.learners.OptionsPPO,
    discriminator._target_: discriminators.Gail}
  highway: {env._target_: experiments.tasks.GymTask, env.num_envs: 8, env.max_ticks: 10000,
    env.expert._target_: planners.ShieldedCruise, env.expert.speed_mps: 9, env.expert.planner._target_: planners.VelocityPlanner,
    env.expert.planner.shield._target_: planners.Shield, env.expert.planner.shield.margin_long_m: 1,
    env.expert.planner.shield.margin_lat_m: 1, env.demo_episodes: 60, env.val_episodes: 20,
    env.test_episodes: 200, env.id: hrl/Highway-v0, env.kwargs.scene: roundabout, env.select_by_return: true,
    env.info_means.collision_rate: crashed, env.info_means.distance_m: distance_m, planner._target_: planners.VelocityPlanner,
    planner.shield._target_: planners.Shield, planner.shield.margin_long_m: 1.0, planner.shield.margin_lat_m: 1.0,
    learner._target_: hrl.learners.OptionsPPO, learner.learning_rate: 0.001, learner.n_steps: 64,
    learner.batch_size: 256, learner.n_epochs: 4, learner.ent_coef: 0.01, discriminator._target_: discriminators.Gail,
    cloning.lasting_weight: 0.5, reward.env_weight: 20.0, reward.per_tick: 0.0, train.validate_every: 6,
    train.random_share: 0.0, train.buffer_size: 20000}
  mountain_car:
    env._target_: experiments.tasks.GymTask
    env.num_envs: 16
    env.max_ticks: 10000
    env.expert._target_: planners.MountainCarExpert
    env.demo_episodes: 50
    env.val_episodes: 30
    env.test_episodes: 100
    env.id: MountainCar-v0
    env.select_by_return: true
    planner._target_: planners.ActionRepeat
    planner.ticks: [4]
    learner._target_: hrl.learners.OptionsPPO
    learner.learning_rate: 0.001
    learner.n_steps: 64
    learner.batch_size: 256
    learner.n_epochs: 4
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.absorbing_ticks: 100.0
    discriminator.gradient_penalty: 0.0
    discriminator.learning_rate: 0.001
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 0
    cloning.lasting_weight: 0.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.random_share: 0.0
    train.buffer_size: 20000
  multi_vehicle: {env._target_: experiments.tasks.SharedDrivingTask, env.num_envs: 80, env.observer._target_: hrl.driving.Observer,
    env.controlled_share: 1.0, env.window_ticks: 1500, planner._target_: planners.VelocityPlanner,
    planner.shield._target_: planners.Shield, planner.shield.margin_long_m: 2.5, learner._target_: hrl.learners.OptionsPPO,
    discriminator._target_: discriminators.Gail, reward.per_tick: -1.0}
  nested:
    env._target_: experiments.tasks.GymTask
    env.num_envs: 32
    env.max_ticks: 10000
    env.expert._target_: planners.DoorsExpert
    env.demo_episodes: 2000
    env.val_episodes: 100
    env.test_episodes: 500
    env.id: hrl/Doors-v0
    env.select_by_return: false
    planner._target_: planners.ActionRepeat
    planner.ticks: [1, 3]
    learner._target_: hrl.learners.OptionsPPO
    learner.learning_rate: 0.003
    learner.n_steps: 32
    learner.batch_size: 256
    learner.n_epochs: 4
    learner.ent_coef: 0.05
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.absorbing_ticks: 30.0
    discriminator.gradient_penalty: 0.0
    discriminator.steps: 16
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 0
    cloning.lasting_weight: 0.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.validate_every: 20
    train.random_share: 0.0
    train.buffer_size: 20000
  pong:
    env._target_: experiments.tasks.AtariTask
    env.num_envs: 16
    env.max_ticks: 108000
    env.demo_episodes: 40
    env.val_episodes: 4
    env.test_episodes: 16
    env.game: pong
    env.preset: deepmind
    env.demo_sticky: 0.03
    env.observation: ram
    env.hide_score: true
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield: null
    policy.hidden: [128, 128, 128]
    learner._target_: hrl.learners.OptionsPPO
    learner.n_steps: 64
    learner.batch_size: 256
    learner.gamma: 0.97
    learner.n_epochs: 8
    learner.gae_lambda: 0.8
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.gradient_penalty: 1.0
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 20000
    cloning.lasting_weight: 3.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.validate_every: 50
    train.random_share: 0.0
    train.buffer_size: 60000
  pong_adversarial:
    env._target_: experiments.tasks.AtariTask
    env.num_envs: 16
    env.max_ticks: 108000
    env.demo_episodes: 24
    env.val_episodes: 4
    env.test_episodes: 16
    env.game: pong
    env.preset: deepmind
    env.demo_sticky: 0.1
    env.observation: ram
    env.ram_bytes: [49, 50, 51, 54, 56, 58]
    env.hide_score: true
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield: null
    policy.hidden: [128, 128, 128]
    learner._target_: hrl.learners.OptionsPPO
    learner.n_steps: 64
    learner.batch_size: 256
    learner.gamma: 0.97
    learner.n_epochs: 8
    learner.gae_lambda: 0.8
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.gradient_penalty: 1.0
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 0
    cloning.lasting_weight: 0.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.validate_every: 450
    train.random_share: 0.0
    train.buffer_size: 60000
  pong_pixels:
    env._target_: experiments.tasks.AtariTask
    env.num_envs: 16
    env.max_ticks: 108000
    env.demo_episodes: 8
    env.val_episodes: 4
    env.test_episodes: 16
    env.game: pong
    env.preset: deepmind
    env.demo_sticky: 0.03
    env.hide_score: true
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield: null
    policy.hidden: [256]
    learner._target_: hrl.learners.OptionsPPO
    learner.learning_rate: 0.0002
    learner.n_steps: 64
    learner.batch_size: 256
    learner.gamma: 0.97
    learner.gae_lambda: 0.8
    learner.ent_coef: 0.01
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.gradient_penalty: 0.0
    discriminator.learning_rate: 0.0005
    discriminator.batch_size: 128
    discriminator.action_noise: 0.0
    cloning.learning_rate: 0.0007
    cloning.lasting_weight: 3.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.random_share: 0.0
    train.buffer_size: 20000
  shail: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer,
    planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield, learner._target_: hrl.learners.OptionsPPO,
    discriminator._target_: discriminators.Gail}
  shail_airl: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer,
    planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield, learner._target_: hrl.learners.OptionsPPO,
    discriminator._target_: discriminators.Airl, discriminator.max_logit: 5.0, discriminator.gradient_penalty: 0.0,
    discriminator.learning_rate: 0.001, discriminator.steps: 16, discriminator.batch_size: 512,
    reward.env_weight: 0.25, reward.per_tick: -0.05}
  shail_dqn: {env._target_: experiments.tasks.DrivingTask, env.observer._target_: hrl.driving.Observer,
    planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield, learner._target_: hrl.learners.OptionsDQN,
    learner.learning_rate: 0.001, learner.n_steps: 8, learner.batch_size: 512, learner.max_grad_norm: 10.0,
    learner.gradient_steps: 40, learner.buffer_size: 1000000, learner.learning_starts: 20000,
    learner.tau: 0.03, learner.exploration_initial_eps: 0.1, learner.exploration_final_eps: 0.03,
    learner.exploration_fraction: 0.3, discriminator._target_: discriminators.Gail, cloning.lasting_weight: 1.0}
  shail_paper:
    env._target_: experiments.tasks.DrivingTask
    env.observer._target_: hrl.driving.Observer
    env.observer.form: sectors
    planner._target_: planners.VelocityPlanner
    planner.targets_mps: [0.0, 1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
    planner.relative: false
    planner.fallback: 0
    planner.shield._target_: planners.Shield
    planner.shield.shape: circle
    planner.shield.margin_long_m: 0.0
    planner.shield.margin_lat_m: 0.0
    planner.shield.tail_ticks: 0
    planner.shield.tail_decel_mps2: 10.0
    planner.shield.ignore_followers: false
    learner._target_: hrl.learners.OptionsPPO
    discriminator._target_: discriminators.Gail
    discriminator.reward_form: positive
    discriminator.gradient_penalty: 0.0
    discriminator.action_noise: 2.0
    cloning.steps: 0
    cloning.lasting_weight: 0.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.random_share: 0.0
  smoke: {env._target_: experiments.tasks.DrivingTask, env.num_envs: 16, env.max_ticks: 300,
    env.observer._target_: hrl.driving.Observer, data.synthetic.recordings: 3, data.synthetic.seconds: 30.0,
    planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield, learner._target_: hrl.learners.OptionsPPO,
    discriminator._target_: discriminators.Gail, cloning.steps: 50, train.validate_every: 1,
    train.buffer_size: 5000}
  two_goals:
    env._target_: experiments.tasks.GymTask
    env.num_envs: 32
    env.max_ticks: 10000
    env.expert._target_: planners.TwoGoalsExpert
    env.demo_episodes: 1000
    env.val_episodes: 100
    env.test_episodes: 500
    env.id: hrl/TwoGoals-v0
    env.kwargs.goal: red
    env.select_by_return: true
    planner._target_: planners.ActionRepeat
    planner.ticks: [1, 3]
    policy.hidden: [128, 128]
    learner._target_: hrl.learners.OptionsPPO
    learner.learning_rate: 0.003
    learner.n_steps: 64
    learner.batch_size: 256
    learner.n_epochs: 6
    learner.gae_lambda: 0.6
    learner.ent_coef: 0.2
    discriminator._target_: discriminators.Gail
    discriminator.max_logit: 5.0
    discriminator.absorbing_ticks: 30.0
    discriminator.gradient_penalty: 0.0
    discriminator.steps: 16
    discriminator.batch_size: 512
    discriminator.action_noise: 0.0
    cloning.steps: 0
    cloning.lasting_weight: 0.0
    reward.env_weight: 0.0
    reward.per_tick: 0.0
    train.validate_every: 200
    train.random_share: 0.0
    train.buffer_size: 20000
learner:
  dqn: {learner._target_: hrl.learners.OptionsDQN, learner.learning_rate: 0.001, learner.n_steps: 32,
    learner.batch_size: 128, learner.max_grad_norm: 10.0, learner.gradient_steps: 48, learner.buffer_size: 200000,
    learner.learning_starts: 200, learner.tau: 0.02, learner.exploration_initial_eps: 1.0, learner.exploration_final_eps: 0.05,
    learner.exploration_fraction: 0.3}
  dqn_driving: {learner._target_: hrl.learners.OptionsDQN, learner.learning_rate: 0.001, learner.n_steps: 8,
    learner.batch_size: 512, learner.max_grad_norm: 10.0, learner.gradient_steps: 40, learner.buffer_size: 1000000,
    learner.learning_starts: 20000, learner.tau: 0.03, learner.exploration_initial_eps: 0.1,
    learner.exploration_final_eps: 0.03, learner.exploration_fraction: 0.3}
  ppo: {learner._target_: hrl.learners.OptionsPPO, learner.learning_rate: 0.001, learner.n_steps: 64,
    learner.batch_size: 256, learner.n_epochs: 4, learner.ent_coef: 0.01}
  ppo_atari: {learner._target_: hrl.learners.OptionsPPO, learner.n_steps: 64, learner.batch_size: 256,
    learner.gamma: 0.97, learner.n_epochs: 8, learner.gae_lambda: 0.8, learner.ent_coef: 0.01}
  ppo_driving: {learner._target_: hrl.learners.OptionsPPO}
  ppo_exploring: {learner._target_: hrl.learners.OptionsPPO, learner.learning_rate: 0.003, learner.n_steps: 64,
    learner.batch_size: 256, learner.n_epochs: 6, learner.gae_lambda: 0.6, learner.ent_coef: 0.2}
  ppo_flat: {learner._target_: hrl.learners.OptionsPPO, learner.n_steps: 64, learner.batch_size: 2048,
    learner.gae_lambda: 0.99}
  ppo_pixels: {learner._target_: hrl.learners.OptionsPPO, learner.learning_rate: 0.0002, learner.n_steps: 64,
    learner.batch_size: 256, learner.gamma: 0.97, learner.gae_lambda: 0.8, learner.ent_coef: 0.01}
  ppo_short: {learner._target_: hrl.learners.OptionsPPO, learner.learning_rate: 0.003, learner.n_steps: 32,
    learner.batch_size: 256, learner.n_epochs: 4, learner.ent_coef: 0.05}
planner:
  flat: {planner._target_: null}
  highway: {planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield,
    planner.shield.margin_long_m: 1.0, planner.shield.margin_lat_m: 1.0}
  look_ahead:
    env.with_state: true
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield._target_: planners.atari.LookAhead
    planner.shield.tail_ticks: 6
  macros:
    planner._target_: planners.atari.MacroActions
    planner.ticks: [1, 2, 4]
    planner.shield: null
  paper:
    planner._target_: planners.VelocityPlanner
    planner.targets_mps: [0.0, 1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
    planner.relative: false
    planner.fallback: 0
    planner.shield._target_: planners.Shield
    planner.shield.shape: circle
    planner.shield.margin_long_m: 0.0
    planner.shield.margin_lat_m: 0.0
    planner.shield.tail_ticks: 0
    planner.shield.tail_decel_mps2: 10.0
    planner.shield.ignore_followers: false
  relative: {planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield}
  repeat:
    planner._target_: planners.ActionRepeat
    planner.ticks: [4]
  repeat_1_3:
    planner._target_: planners.ActionRepeat
    planner.ticks: [1, 3]
  spaced: {planner._target_: planners.VelocityPlanner, planner.shield._target_: planners.Shield,
    planner.shield.margin_long_m: 2.5}
  unshielded: {planner._target_: planners.VelocityPlanner, planner.shield: null}
policy:
  deep_network:
    policy.hidden: [128, 128, 128]
  pixel_network:
    policy.hidden: [256]
  wide_network:
    policy.hidden: [128, 128]
