# @package _global_
# The default: relative options behind the shield with foresight, cloning, then PPO on an AIRL reward.
defaults:
  - override /env: driving_on_time
  - override /planner: gentle
  - override /learner: ppo_airl
  - override /discriminator: airl_endings

reward:
  env_weight: 0.2
  per_tick: 0
train:
  rounds: 200
  keep_best_from: 0.9
  buffer_size: 400000
  past_share: 0.3
