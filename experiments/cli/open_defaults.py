"""Settling `smooth` and `deterministic`, whose defaults depend on what a command is given."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from omegaconf import DictConfig, OmegaConf

from experiments.runs.files import read_run
from hrl.errors import InputError

_SOURCES = ("init", "discriminator.run", "planner.from")  # the keys that take parts of a run


def settle_open_defaults(composed: DictConfig) -> None:
    """Give those two keys a value if they are null, as `Config` describes it."""
    if composed.smooth is None:
        is_driving = "observer" in composed.env
        composed.smooth = is_driving and composed.model is None and all(_of_sources(composed))
    if composed.deterministic is None:
        is_ppo = OmegaConf.select(composed, "learner._target_") == "hrl.learners.OptionsPPO"
        has_ramps = OmegaConf.select(composed, "planner.smooth") is True
        composed.deterministic = not (has_ramps and is_ppo and composed.model is None)


def _of_sources(composed: DictConfig) -> Iterator[bool]:
    for key in _SOURCES:
        if isinstance(folder := OmegaConf.select(composed, key), str):
            with suppress(InputError):  # whatever opens the run says what is wrong with it
                yield bool(read_run(Path(folder).expanduser()).config["smooth"])
    if composed.demos is not None:
        with suppress(InputError):
            yield not _lack_motion(Path(composed.demos).expanduser(), composed.env.observer)


def _lack_motion(demos: Path, observer: DictConfig | None) -> bool:
    """Whether stored observations have the size that the observer gives without `motion`."""
    # These take a while to import, and most commands have no use for them.
    from hrl.demonstrations import formats
    from hrl.driving import Observer

    if observer is None or "form" not in observer:  # a user's own
        return False
    plain = Observer(observer.form, neighbours=observer.neighbours).space.shape[0]
    sizes = {np.shape(one.obs)[-1] for one in formats.read(demos)}
    return sizes == {plain + len(observer.features)}
