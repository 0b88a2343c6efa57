"""What the formats have in common: `StoredTrajectory`, and a folder that is written whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hrl.protocols import Array
from hrl.runtime.checks import check_vacant

LACKS_FINAL_OBS = "hrl_lacks_final_obs"  # the key under which our folders note that


class StoredTrajectory(NamedTuple):
    """A trajectory as it is read from disk, before it is checked.

    Attributes:
        obs: `(ticks + 1, ...)` observations.
        acts: `(ticks, ...)` actions, or `(ticks, 0)` if none are stored.
        terminal: whether it has terminated, as far as the file says.
        rewards: `(ticks,)` the env's rewards, if they are stored and this is a whole episode.
        may_be_cut_off: it is `terminal` by a flag that the file may set at time limits too.
        saved_by_hrl: this project wrote it, and not `imitation`.
        lacks_final_obs: the last of `obs` is a copy of the one before, since none is stored.
        last_reward: that of one more tick, which is left out for want of its next observation.
        doubt: why it may mislead a learner, and how to mend that.
    """

    obs: Array
    acts: Array
    terminal: bool
    rewards: Array | None
    may_be_cut_off: bool = False
    saved_by_hrl: bool = False
    lacks_final_obs: bool = False
    last_reward: float | None = None
    doubt: str | None = None


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Make a folder to write into, unless it is there and empty. An error empties it again."""
    check_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    before = set(folder.iterdir())
    try:
        yield
    except BaseException:
        for written in set(folder.iterdir()) - before:
            shutil.rmtree(written) if written.is_dir() else written.unlink()
        raise
