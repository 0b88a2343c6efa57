defaults:
  - /network_schema@_here_
  - _self_

encoder: auto  # or mlp, set, cnn, or the import path of your own model
hidden: [64, 64]
item_hidden: [32, 32]  # the layers for each item of a set or a list
memory: 0  # the size of an LSTM, for PPO
ordered: null  # whether to test the mean option, not the likeliest; by default the planner says
