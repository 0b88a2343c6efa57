"""The neural networks that policies and discriminators share, and their use of CPU threads.

An observation passes through `inputs.Inputs`, which standardises it, and then through
`encoders.Network`: an encoder, an MLP, an optional LSTM and a linear head.
"""

from hrl.networks.threads import data_parallel, keep_to_usable_cores

keep_to_usable_cores()  # on import, so that any later `torch.set_num_threads` holds

__all__ = ["data_parallel"]
