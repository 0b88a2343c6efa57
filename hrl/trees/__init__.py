"""Nested observations and actions ("trees"), and their lossless conversion to flat rows.

A tree is a value of a space that is built from Dict, Tuple and `Repeated`, a list of bounded
length. `TreeBox` stores each tree as one row of an array. A custom model gets a batch of them back
in their structure, with each list as a `Padded`.
"""

from hrl.trees.batches import Padded, unbatch
from hrl.trees.box import TreeBox, flat_space
from hrl.trees.repeated import BoundSequences, Repeated, bounded

__all__ = ["BoundSequences", "Padded", "Repeated", "TreeBox", "bounded", "flat_space", "unbatch"]
