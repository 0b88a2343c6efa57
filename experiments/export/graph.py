"""`write_graph`: one decision of a policy as an ONNX graph, checked against the policy itself."""

import logging
import math
import textwrap
import warnings
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from experiments.export.runtime import open_session
from experiments.runs.safe_writing import write_whole
from hrl.errors import InputError
from hrl.learners import OptionsPolicy
from hrl.networks.memory import SequenceLayout
from hrl.networks.trees import random_batches
from hrl.protocols import Array
from hrl.runtime.checks import import_extra
from hrl.trees import TreeBox

_TRACED_ROWS, _CHECKED_ROWS = 5, (1, 2, 17)
_TOLERANCE = 1e-3  # far above rounding, also for the extreme observations of a random sample
_MEANINGS = {
    "obs": "the env's observations, not standardised; a nested one as its TreeBox row",
    "mask": "true for each option that may be chosen; at least one in each row",
    "state": "the last next_state, or zeros at an episode's first decision",
    "choice": "the option's index, or a flat policy's action",
    "probabilities": "of each option, and 0 where it is masked",
    "next_state": "the state for the episode's next decision",
}


class _Decision(nn.Module):
    """A policy's deterministic step, with named tensors in and out."""

    start: Tensor

    def __init__(self, policy: OptionsPolicy, start: Array) -> None:
        super().__init__()
        self.policy, self._shifts = policy, bool(start.any())
        self.register_buffer("start", torch.tensor(start))

    def forward(self, obs: Tensor, mask: Tensor, state: Tensor | None = None) -> dict[str, Tensor]:
        policy, space = self.policy, self.policy.action_space
        past = None if state is None else SequenceLayout(None, state)
        scores, after = policy._scores(policy.inputs(obs), past)
        outputs = {"choice": policy._deterministic_choice(scores, mask)}
        if self._shifts:
            outputs["choice"] = outputs["choice"] + self.start
        if isinstance(space, gym.spaces.Discrete):
            outputs["probabilities"] = scores.masked_fill(~mask, -math.inf).softmax(dim=1)
        elif isinstance(space, gym.spaces.Box):
            low, high = policy.tensor(space.low), policy.tensor(space.high)
            outputs["choice"] = outputs["choice"].clamp(low, high)
        return outputs if after is None else outputs | {"next_state": after}


def write_graph(
    policy: OptionsPolicy, file: Path, actions: gym.Space[Any] | None = None
) -> dict[str, Any]:
    """Write the graph, and describe its `inputs` and its `outputs`.

    Args:
        policy: the network.
        file: where to write it.
        actions: for a flat policy, the env's action space. The policy counts from 0, so the graph
            adds that space's `start`, and the description of `choice` says what it has added.

    Raises:
        InputError: if the policy cannot be traced, or the graph differs from it on other batches.
    """
    import_extra("onnxscript", "export")
    start = np.asarray(getattr(actions, "start", 0), np.int64)
    decision = _Decision(policy, start).eval().requires_grad_(False)
    traced, *others = _examples(policy, (_TRACED_ROWS, *_CHECKED_ROWS))
    outputs, rows = decision(**traced), torch.export.Dim("rows")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                decision,
                tuple(traced.values()),
                input_names=list(traced),
                output_names=list(outputs),
                dynamic_shapes=[{0: rows}] * len(traced),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"torch cannot export this policy: {cause}") from error
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # torch's stack traces, which hold the user's paths
    write_whole(file, program.model_proto.SerializeToString())
    _check(open_session(file), decision, others)
    described = _describe(outputs)
    described["choice"]["start"] = start.tolist()
    return {"inputs": _describe(traced), "outputs": described}


def _examples(policy: OptionsPolicy, sizes: tuple[int, ...]) -> list[dict[str, Tensor]]:
    """Random inputs of the graph, with so many rows each."""
    space, rng, examples = policy.inputs.space, np.random.default_rng(0), []
    options = math.prod(policy.observation_space["mask"].shape or ())
    dtype = np.float32 if space.dtype == np.float64 and not policy.inputs.is_raw else space.dtype
    for flat in random_batches(space.tree if isinstance(space, TreeBox) else space, sizes):
        rows = len(flat)
        mask = rng.random((rows, options)) < 0.7
        mask[np.arange(rows), rng.integers(options, size=rows)] = True
        arrays = {"obs": flat.numpy().astype(dtype).reshape(rows, *space.shape or ()), "mask": mask}
        if policy.memory:
            arrays["state"] = rng.uniform(-1, 1, (rows, policy._state_size)).astype(np.float32)
        examples.append({name: torch.as_tensor(array) for name, array in arrays.items()})
    return examples


def _check(session: Any, decision: _Decision, examples: list[dict[str, Tensor]]) -> None:
    """Tracing can bake the example into a graph, as it does where a model calls `len(obs)`."""
    advice = "A model of your own must not use len() of a tensor, or branch on its values"
    for given in examples:
        expected = decision(**given)
        if "probabilities" in expected:
            del expected["choice"]  # rounding may decide between two that are equally likely
        try:
            found = session.run(list(expected), {name: one.numpy() for name, one in given.items()})
        except Exception as error:  # its errors have no common base class
            cause = textwrap.shorten(str(error), 200)
            raise InputError(f"the graph fails on another batch: {cause}. {advice}") from error
        for (name, ours), theirs in zip(expected.items(), found, strict=True):
            if ours.shape != theirs.shape or not np.allclose(theirs, ours, _TOLERANCE, _TOLERANCE):
                raise InputError(f"on another batch, the graph's {name} is wrong. {advice}")


def _describe(tensors: dict[str, Tensor]) -> dict[str, Any]:
    return {
        name: {
            "shape": ["rows", *one.shape[1:]],
            "dtype": str(one.numpy().dtype),
            "meaning": _MEANINGS[name],
        }
        for name, one in tensors.items()
    }
