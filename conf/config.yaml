# The root of every config. experiments/config/schema/ describes each key and gives its default.
defaults:
  - config_defaults
  - new_folder  # out: runs/COMMAND-DATE-TIME-RANDOM
  - env: driving
  - data: recordings
  - planner: relative
  - policy: network
  - learner: ppo_driving
  - discriminator: gail_driving
  - _self_
  - experiment: shail
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# Tuned for driving with GAIL. Every experiment starts from these values and the groups above.
cloning:
  lasting_weight: 0.02
reward:
  env_weight: 1.0  # in driving the env's reward is the collision penalty
  per_tick: -0.25  # a cost of time: an ego that lags behind its human gets hit
train:
  buffer_size: 150000
  random_share: 0.1

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
  help:
    template: |
      usage: hrl ${hydra.job.name} [group=option ...] [key=value ...] [--multirun] [--cfg job]

      Groups and their options:

      $APP_CONFIG_GROUPS
      Keys and their present values. experiments/config/schema/ describes each of them.

      $CONFIG
