# A reward net that the `imitation` library trained, used as it is.
_target_: discriminators.FrozenRewardNet
net: ???  # its file, a pickle
