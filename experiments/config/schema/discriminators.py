"""`FrozenConfig`, the one option of the group `discriminator` that names no class."""

from dataclasses import dataclass
from typing import Any


@dataclass(kw_only=True)
class FrozenConfig:
    """`discriminator=frozen`: another run's discriminator, which this training never updates.

    Args:
        run: the folder of that run.
        checkpoint: which of its checkpoints: `best` or `last`.
        model: that discriminator's settings. Training fills them in, so that the new run opens
            without the other.
    """

    run: str
    checkpoint: str = "best"
    model: Any = None
