# The default of every command. `hrl train --cfg job` prints all keys with the values that they
# get. A name such as `ppo_defaults` is no file, but stands for a component's settings, whose
# defaults and meanings are in hrl/settings/. experiments/config/schema/ has the other keys.
defaults:
  - config_defaults
  - new_folder  # out: runs/COMMAND-DATE-TIME-RANDOM
  - env: driving
  - data: recordings
  - planner: foresight
  - policy: network
  - learner: ppo
  - discriminator: airl
  - _self_
  - experiment: shail  # the values that are tuned for these
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
  callbacks:
    check:
      _target_: experiments.cli.sweep_check.SweepCheck
