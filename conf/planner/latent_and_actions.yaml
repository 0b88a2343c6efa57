# For a task that also needs what no expert has shown.
defaults:
  - latent
  - _self_

size: 2
keep_actions: true
