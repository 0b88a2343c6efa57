defaults:
  - config_schema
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

cloning:
  steps: 1500  # batches of behavioural cloning before the adversarial rounds
  learning_rate: 2e-3
  lasting_weight: 0.02  # of the same loss in every later update
reward:  # added to the discriminator's
  env_weight: 1.0  # in driving the env's reward is the collision penalty
  per_tick: -0.2  # a cost of time: an ego that lags behind its human gets hit
train:
  rounds: 200
  validate_every: 20
  buffer_size: 150000  # the policy's latest ticks, from which the discriminator draws
bench:
  repeats: 9
  decisions: 100

demos: null  # a folder of demonstrations to use in place of the env's expert
run: null
model: null
forecast: route  # or heading: shield and observation know nothing of the other vehicles' routes
redecide_forced: false  # decide again after each tick of a forced fallback
deterministic: true  # false: validate and test with sampled options
seed: 0
device: auto
threads: null  # torch's; by default one a core
out: runs/${hydra:job.name}-${now:%Y%m%d-%H%M%S}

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
      Keys and their present values:

      $CONFIG
