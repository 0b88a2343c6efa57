defaults:
  - gail
  - _self_

objective: wasserstein
gradient_penalty: 10
