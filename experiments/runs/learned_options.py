"""A run's learned options: their file, and the shield that a task puts in front of them.

The config of such a planner names the function that finds the options, with its arguments. Beside
those it has `from`, and the keys of the driving shields. This module does not import torch.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from experiments.config.allowed import FIT_MANOEUVRES, UNTRAINED_LATENT, Permit
from experiments.config.instantiate import build
from experiments.config.schema.groups import DEFAULT_CHECKS
from experiments.runs.safe_writing import write_whole
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError, errors_about
from hrl.protocols import Planner
from planners.learned import (
    LatentOptions,
    ManoeuvrePlanner,
    ShieldedOptions,
    Vocabulary,
    load_options,
    save_options,
)
from planners.learned.driving import ACCELERATIONS, JERKS, lane_manoeuvres
from planners.learned.files import LearnedOptions, arrays_of, read_arrays

FILE = "options.npz"
_VOCABULARY, _LATENT = "planners.learned.fit_vocabulary", "planners.learned.fit_latent"
_SHIELD_KEYS, _RULES = list(DEFAULT_CHECKS), ("rules", "comfort_rules")
_NOT_FOR_FITTING = (*_SHIELD_KEYS, "from", "smooth")

Traffic = Literal["paths", "lanes"] | None  # how a task's ego drives, if it does


def is_learned(planner: Mapping[str, Any]) -> bool:
    """Whether a planner's config is one of options that are found in demonstrations."""
    return planner.get("_target_") in (_VOCABULARY, _LATENT)


def is_latent(planner: Mapping[str, Any]) -> bool:
    return planner.get("_target_") == _LATENT


def fitting_settings(planner: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that decide which options are found."""
    return {key: value for key, value in planner.items() if key not in _NOT_FOR_FITTING}


def write_options(folder: Path, options: LearnedOptions | None) -> None:
    """Store learned options in a run or an export, if there are any."""
    if options is not None:
        save_options(options, content := io.BytesIO())
        write_whole(folder / FILE, content.getvalue())


def check_same_learned(folder: Path, options: LearnedOptions | None, part: str) -> None:
    """Refuse other options than those for which a `part` of the run in `folder` was trained."""
    ours = {} if options is None else arrays_of(options)
    if not _are_equal(ours, _stored_arrays(folder)):
        raise InputError(
            f"{part} is for other options than these; the run {folder} brings its own, "
            "and planner.from= names learned ones"
        )


def has_same_learned(folder: Path, other: Path) -> bool:
    """Whether two runs hold the same learned options."""
    return _are_equal(_stored_arrays(folder), _stored_arrays(other))


def _stored_arrays(folder: Path) -> Mapping[str, Any]:
    return read_arrays(folder / FILE) if (folder / FILE).exists() else {}


def _are_equal(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    """Whether they are the same, though one side may go on learning."""
    compared = ours.keys() - {"is_sampled"}
    return ours.keys() == theirs.keys() and all(
        np.array_equal(ours[k], theirs[k]) for k in compared
    )


class LearnedPlanner(NamedTuple):
    """Finds or reads the options of a planner's config, `node`, and makes the planner of them."""

    node: Mapping[str, Any]
    traffic: Traffic
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    permit: Permit

    def fit(self, demonstrations: Demonstrations, seed: int) -> LearnedOptions:
        self._check()
        node = fitting_settings(self.node)
        if self._has_manoeuvres:
            node |= {"_target_": FIT_MANOEUVRES, "smooth": self.node["smooth"]}
        return build(node, "planner", self.permit, demonstrations=demonstrations, seed=seed)

    def untrained(self, episodes: Demonstrations, seed: int) -> LatentOptions:
        self._check()
        node = fitting_settings(self.node) | {"_target_": UNTRAINED_LATENT}
        return build(node, "planner", self.permit, episodes=episodes, seed=seed)

    def read(self, folder: Path) -> LearnedOptions:
        self._check()
        if not (folder / FILE).is_file():
            raise InputError(f"{folder} has no learned options: it lacks {FILE}")
        actions = self.action_space
        if self._has_manoeuvres:
            actions = JERKS if self.node["smooth"] else ACCELERATIONS
        options = load_options(folder / FILE, self.observation_space, actions)
        if isinstance(options, Vocabulary) != (self.node["_target_"] == _VOCABULARY):
            kind = "vocabulary" if isinstance(options, Vocabulary) else "latent"
            raise InputError(f"the options of {folder} are for planner={kind}")
        return options

    def planner(self, options: LearnedOptions, deterministic: bool) -> Planner:
        if not self._is_shielded:
            if isinstance(options, LatentOptions) and options.needs_draws and deterministic:
                return options.likeliest()
            return options
        checks = {key: build(self.node[key], f"planner.{key}", self.permit) for key in _SHIELD_KEYS}
        with errors_about("planner"):
            if isinstance(options, LatentOptions):
                return ShieldedOptions(options, smooth=self.node["smooth"], **checks)
            if self.traffic == "lanes":
                shield = checks["foresight" if self._has_lane_shield else "shield"]
                return lane_manoeuvres(options, shield, **{key: checks[key] for key in _RULES})
            return ManoeuvrePlanner(options, **checks)

    @property
    def _is_shielded(self) -> bool:
        has_checks = any(self.node[key] for key in _SHIELD_KEYS if key != "foresight")
        return self.traffic is not None and has_checks

    @property
    def _has_lane_shield(self) -> bool:
        """In steering, the default `shield` stands for the lane shield, which `foresight` sets."""
        shield = self.node["shield"]
        return bool(shield) and shield.get("_target_") == DEFAULT_CHECKS["shield"]["_target_"]

    @property
    def _has_manoeuvres(self) -> bool:
        return self._is_shielded and self.node["_target_"] == _VOCABULARY

    def _check(self) -> None:
        """Refuse a safety setting that would have no effect."""
        in_lanes = ["foresight", *_RULES] + ["shield"] * (not self._has_lane_shield)
        used = {"paths": _SHIELD_KEYS, "lanes": in_lanes, None: []}[self.traffic]
        for key, default in DEFAULT_CHECKS.items():
            if key not in used and self.node[key] not in (None, default):
                kind = "driving along a path" if self.traffic else "driving"
                raise InputError(f"planner.{key} is only for {kind}")
        if self.traffic == "lanes" and self._has_lane_shield and not self.node["foresight"]:
            raise InputError(
                "in steering, planner.foresight is the shield; to do without it, say "
                "planner.shield=null"
            )
        if self.traffic == "lanes" and self._is_shielded and self.node["_target_"] == _LATENT:
            raise InputError(
                "the lane shield checks only what its own controller steers, and so no latent "
                "options; to do without it, say planner.shield=null and give no rules"
            )
