# The network of a discriminator.
inputs: state_action  # or state, state_next_state
encoder: auto  # or mlp, set, cnn
hidden: [64, 64]
item_hidden: [32, 32]
normalize_inputs: true
spectral_norm: false
