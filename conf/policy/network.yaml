defaults:
  - /network_schema@_here_
  - _self_

encoder: auto  # or mlp, set, cnn
hidden: [64, 64]
item_hidden: [32, 32]  # the set encoder's layers for each item
ordered: null  # whether to test the mean option, not the likeliest; by default the planner says
