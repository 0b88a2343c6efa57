"""Gymnasium's spaces and ours as JSON, and back."""

from collections import OrderedDict
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.atari.snapshot import Joystick, OneHotJoystick
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.spaces import OneHot, SetBox
from hrl.trees import Repeated, TreeBox
from hrl.trees.repeated import _Stacked


def space_to_json(space: Any) -> dict[str, Any]:
    """Describe a space exactly. An infinite bound is the text `inf` or `-inf`."""
    match space:
        case TreeBox():
            return {"type": "TreeBox", "tree": space_to_json(space.tree)}
        case SetBox():
            names = {"features": space.features, "item_features": space.item_features}
            return {"type": "SetBox", **names, "max_items": space.max_items} | _bounds(space)
        case Joystick() | OneHotJoystick():
            kind = "Joystick" if isinstance(space, Joystick) else "OneHotJoystick"
            return {"type": kind, "meanings": space.meanings}
        case OneHot():
            return {"type": "OneHot", "size": space.shape[0]}
        case gym.spaces.Box():
            return {"type": "Box", "shape": space.shape, "dtype": str(space.dtype)} | _bounds(space)
        case gym.spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case gym.spaces.MultiDiscrete():
            classes = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"type": "MultiDiscrete", "dtype": str(space.dtype)} | classes
        case gym.spaces.MultiBinary():
            return {"type": "MultiBinary", "n": space.n}
        case gym.spaces.Dict():
            return {"type": "Dict", "parts": [(k, space_to_json(v)) for k, v in space.items()]}
        case gym.spaces.Tuple():
            return {"type": "Tuple", "parts": [space_to_json(part) for part in space]}
        case Repeated():
            kind = "Stacked" if isinstance(space, _Stacked) else "Repeated"
            return {"type": kind, "item": space_to_json(space.space), "max_len": space.max_len}
    raise InputError(f"cannot export the space {space}")


def space_from_json(node: dict[str, Any]) -> gym.Space[Any]:
    """The inverse of `space_to_json`."""
    match node["type"]:
        case "TreeBox":
            return TreeBox(space_from_json(node["tree"]))
        case "SetBox":
            names = node["features"], node["item_features"]
            return SetBox(*names, node["max_items"], float(node["high"]))
        case "Joystick":
            return Joystick(node["meanings"])
        case "OneHotJoystick":
            return OneHotJoystick(node["meanings"])
        case "OneHot":
            return OneHot(node["size"])
        case "Box":
            low, high = (
                np.array(node[end], object).astype(node["dtype"]) for end in ("low", "high")
            )
            low, high = (np.broadcast_to(end, node["shape"]) for end in (low, high))
            return gym.spaces.Box(low, high, dtype=node["dtype"])
        case "Discrete":
            return gym.spaces.Discrete(node["n"], start=node["start"])
        case "MultiDiscrete":
            return gym.spaces.MultiDiscrete(node["nvec"], node["dtype"], start=node["start"])
        case "MultiBinary":
            return gym.spaces.MultiBinary(node["n"])
        case "Dict":
            return gym.spaces.Dict(OrderedDict((k, space_from_json(v)) for k, v in node["parts"]))
        case "Tuple":
            return gym.spaces.Tuple([space_from_json(part) for part in node["parts"]])
    kind = {"Repeated": Repeated, "Stacked": _Stacked}[node["type"]]
    return kind(space_from_json(node["item"]), node["max_len"])


def _bounds(box: gym.spaces.Box) -> dict[str, Any]:
    def plain(bound: Array) -> Any:
        values = np.where(np.isinf(bound), bound.astype(str), bound.astype(object))
        return values.flat[0] if (bound == bound.flat[0]).all() else values.tolist()

    return {"low": plain(box.low), "high": plain(box.high)}
