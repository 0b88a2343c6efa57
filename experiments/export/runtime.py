"""`load_export` and `Export`: an exported policy with its observer and shield, without torch."""

import copy
import json
import os
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from experiments.config.allowed import Permit
from experiments.config.instantiate import build
from experiments.export.spaces import space_from_json
from experiments.runs.learned_options import LearnedPlanner, is_learned
from experiments.runs.migrations import EXPORT
from experiments.runs.user_code import warn_of_changed_code
from hrl.errors import InputError
from hrl.external import Controller
from hrl.options.batches.env_masks import mask_method
from hrl.options.batches.gym_batch import find_method
from hrl.policies.sampling import check_obs_shape
from hrl.protocols import Array, Planner, Policy, Situation
from hrl.runtime.checks import import_extra

GRAPH, DESCRIPTION = "policy.onnx", "policy.json"


def open_session(file: Path) -> Any:
    """An `onnxruntime.InferenceSession` of the graph in `file`, on one thread of the CPU."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_extra("onnxruntime", "onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(file.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base class
        raise InputError(f"onnxruntime cannot load {file}: {error}") from error


class _GraphPolicy:
    """A graph as a `Policy`. It keeps the recurrent state of each row, if the graph has one."""

    def __init__(self, session: Any, description: dict[str, Any]) -> None:
        inputs, self._session = description["inputs"], session
        self._dtype, self._start = inputs["obs"]["dtype"], description["outputs"]["choice"]["start"]
        self._shape = tuple(inputs["obs"]["shape"][1:])
        size = inputs["state"]["shape"][1] if "state" in inputs else 0
        self._states = np.zeros((0, size), np.float32)
        samples = not description["deterministic"]
        self._rng = np.random.default_rng(description["seed"]) if samples else None

    def drawing(self, rng: np.random.Generator) -> Policy:
        """The same graph as a policy that draws from its `probabilities`."""
        if "probabilities" not in [one.name for one in self._session.get_outputs()]:
            raise InputError("an export of continuous actions cannot be sampled; use its run")
        twin = copy.copy(self)
        twin._rng, twin._states = rng, self._states[:0]
        return twin

    def __call__(self, situation: Situation) -> Array:
        if self._rng is None:  # a `Policy` counts from 0, and the graph as the env does
            choices = self._output("choice", situation)
            return choices - np.asarray(self._start, choices.dtype)
        chances = self._output("probabilities", situation)
        return (chances / self._rng.exponential(size=chances.shape)).argmax(axis=1)

    def _output(self, name: str, situation: Situation) -> Array:
        rows, obs, mask, _, first = situation
        given = {"obs": np.asarray(obs, self._dtype), "mask": np.asarray(mask, bool)}
        check_obs_shape(given["obs"], self._shape)
        if not self._states.shape[1]:
            return self._session.run([name], given)[0]
        if first is None:
            raise InputError("a policy with memory expected a situation with `first`")
        unseen = max(0, rows.max() + 1 - len(self._states))
        states = self._states = np.pad(self._states, [(0, unseen), (0, 0)])
        states[rows[first]] = 0.0
        given["state"] = states[rows]
        output, states[rows] = self._session.run([name, "next_state"], given)
        return output


class _ObservingController(Controller):
    """A driving `Controller` that makes its own observation when it is given none."""

    def __init__(self, export: "Export", *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._export = export

    def __call__(self, obs: Any = None, snapshot: Any = None) -> Any:
        if snapshot is None:
            if self._snapshot is None:
                raise InputError("expected snapshot=, a TrafficSnapshot of one ego, or an env")
            snapshot = self._snapshot()
        if self._export.description["forecast"] == "heading":
            snapshot = snapshot.without_routes()
        obs = self._export.observer(snapshot)[0] if obs is None else obs
        return super().__call__(obs, snapshot)


class Export:
    """A policy from `hrl export` with its planner and observer, as `load_export` returns it.

    Args:
        folder: the export's folder.
        description: the content of `policy.json`. It is kept as an attribute.
        trust: as for `load_export`.

    Attributes:
        planner: the options and their shield, or `None` for a flat policy.
        observer: in driving, makes observations from a `TrafficSnapshot`; otherwise `None`.
    """

    def __init__(self, folder: Path, description: dict[str, Any], trust: bool = False) -> None:
        permit = Permit(f"the export {folder}", trust=trust)
        self.description, self._session = description, open_session(folder / GRAPH)
        spaces = {k: space_from_json(description[k]) for k in ("observation_space", "action_space")}
        self._spaces = tuple(spaces.values())
        self.planner: Planner | None
        if is_learned(description["planner"]):
            learned = LearnedPlanner(
                description["planner"], description["traffic"], **spaces, permit=permit
            )
            self.planner = learned.planner(learned.read(folder), description["deterministic"])
        else:
            self.planner = build(description["planner"], "planner", permit, seed=0, **spaces)
        self.observer: Any = build(description["observer"], "env.observer", permit)
        warn_of_changed_code(folder, description["code"])

    def acting(self) -> Policy:
        """The graph as a `hrl.protocols.Policy`, with a recurrent state of its own for each row."""
        return _GraphPolicy(self._session, self.description)

    def controller(self, env: gym.Env[Any, Any] | None = None) -> Controller:
        """Make a function from observations to low-level actions, with the shield included.

        In driving you may call it with `snapshot=` alone, and it then runs the observer too.

        Args:
            env: the env that it will drive. It is needed if the planner works from that env's
                snapshots, unless you pass one with each call, or if it has a method `action_masks`.

        Returns:
            The controller. Call its `reset` at the start of each episode.
        """
        arguments: Any = self.acting(), self.planner, *self._spaces
        settings = {
            "snapshot": find_method(env, "snapshot"),
            "action_masks": mask_method(env) if self.description["use_masks"] else None,
            "use_masks": self.description["use_masks"],
            "redecide_forced": self.description["redecide_forced"],
        }
        if self.observer is None:
            return Controller(*arguments, **settings)
        return _ObservingController(self, *arguments, **settings)


def load_export(folder: str | Path, *, trust: bool = False) -> Export:
    """Open what `hrl export` has written. This imports neither torch, Stable-Baselines3 nor Hydra.

    Args:
        folder: the folder that holds `policy.onnx` and `policy.json`.
        trust: allow a planner or an observer that names code from outside this project. Opening
            such an export executes that code.

    Raises:
        InputError: if the folder holds no sound export, or one that needs `trust`.
    """
    folder = Path(folder)
    try:
        stored = json.loads((folder / DESCRIPTION).read_bytes())
        description = EXPORT.upgrade(stored, stored["format_version"])
        return Export(folder, description, trust)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder} holds no sound export: {error!r}") from error
