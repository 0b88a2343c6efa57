# The keys that all learned discriminators share.
reward_form: logit  # or positive: -log(1 - D); negative: log D
max_logit: 5
absorbing_ticks: 100  # the weight of the final state's score; 0 turns absorbing states off
gradient_penalty: 0
learning_rate: 1e-3
weight_decay: 0
steps: 8  # batches in each round
batch_size: 512
