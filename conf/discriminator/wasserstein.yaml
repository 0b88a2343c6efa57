# GAIL with a Wasserstein critic in place of the classifier.
defaults:
  - gail
  - _self_

objective: wasserstein
gradient_penalty: 10
