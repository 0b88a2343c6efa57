# @package _global_
# Shielded hierarchical adversarial imitation of drivers: cloning, then AIRL.
cloning:
  steps: 6000
  learning_rate: 6e-3
  lasting_weight: 0.05
reward:
  env_weight: 0.2  # of the collision penalty. With more, its noise drowns the learned reward
  per_tick: -0.6  # a cost of time: an ego that lags behind its human gets hit
train:
  rounds: 160
  validate_every: 40
  keep_best_from: 0.9
  buffer_size: 400000
  random_share: 0.1
  past_share: 0.3
tuned:
  ppo:  # ticks are cheap in the batched simulator: large rounds, each used twice
    learning_rate: 1e-3
    n_steps: 24
    batch_size: 1024
    n_epochs: 2
    ent_coef: 0.005
    gae_lambda: 0.9
  dqn:  # these were tuned with cloning.lasting_weight=1
    n_steps: 8
    batch_size: 512
    gradient_steps: 40
    buffer_size: 1000000
    learning_starts: 20000
    tau: 0.03
    exploration_initial_eps: 0.1
    exploration_final_eps: 0.03
  airl:
    absorbing_ticks: 50  # it learns for itself that a collision is a bad end
    absorbing_margin: 3
    max_logit: 3
    learning_rate: 3e-3
    steps: 8
    batch_size: 1024
  gail:
    absorbing_ticks: 0  # the collision penalty says which end is the bad one
    action_noise: 0.5
    max_logit: 3
    gradient_penalty: 0.05
    learning_rate: 3e-3
    batch_size: 1024
