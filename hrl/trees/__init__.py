"""Nested observations and actions: bounded lists, and trees as flat rows that lose nothing."""

from hrl.trees.batches import Padded, unbatch
from hrl.trees.box import TreeBox, flat_space
from hrl.trees.repeated import BoundSequences, Repeated, bounded

__all__ = ["BoundSequences", "Padded", "Repeated", "TreeBox", "bounded", "flat_space", "unbatch"]
