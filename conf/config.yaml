defaults:
  - config_schema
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

cloning:
  steps: 1500  # batches of behavioural cloning before the adversarial rounds
  learning_rate: 2e-3
  lasting_weight: 0.02  # of the same loss in every later update
reward:  # added to the discriminator's
  env_weight: 1.0  # in driving the env's reward is the collision penalty
  per_tick: -0.25  # a cost of time: an ego that lags behind its human gets hit
train:
  rounds: 150
  validate_every: 10
  save_every: 50  # rounds between checkpoints
  buffer_size: 150000  # the policy's latest ticks, from which the discriminator draws
  random_share: 0.1  # of those draws come from a random policy, so that it learns what stalling is
bench:
  parts: [highway_env, threads, maskable_ppo, imitation_gail, training, scaling, startup]
  repeats: 7  # turns of each side
  decisions: 20  # of each env in a turn
  scenes: 4096  # for the parts highway_env and threads; the others have env.num_envs
  trainings: 1
imitation_python: null  # for hrl bench; by default that of .venv-imitation, if make has built it
audit:
  episodes: 200  # at most, for each driver
  demos: null  # held-out demonstrations, for an env without an expert
video:
  format: null  # gif or mp4
  episodes: null  # their numbers; by default those of the report's player
  every: 1  # ticks for each frame

report: true  # write report.html after a test
demos: null  # a folder of demonstrations to use in place of the env's expert
run: null
checkpoint: best  # of run=; or last
against: null  # for hrl audit: other runs, checkpoint files, best, last, or true for the env's reward
runs: null  # for hrl report: a glob, or a list of them
model: null
vec_normalize: null  # the VecNormalize file of model=; by default looked for beside it; false for none
forecast: route  # or heading: shield and observation know nothing of the other vehicles' routes
redecide_forced: false  # decide again after each tick of a forced fallback
deterministic: true  # false: validate and test with sampled options
resume: false  # go on with the training in out=, if there is one
trust: false  # let a run that is opened import classes from outside this project
output: text  # of hrl inspect; or json
seed: 0
device: auto
threads: null  # for the networks and the driving simulator; by default one a core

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
