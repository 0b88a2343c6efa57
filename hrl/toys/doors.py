"""`Doors`: a toy env with nested observations, in which the answer lies in a list inside a Dict."""

from typing import Any

import gymnasium as gym
import numpy as np

from hrl.runtime.reset_options import refuse_options
from hrl.trees import Repeated

COLOURS, DOORS, MAX_KEYS = 4, 3, 4
_WALK_TICKS = 3


class Doors(gym.Env[dict[str, Any], int]):
    """`hrl/Doors-v0`: find the key that has the lock's colour, and walk to the door on its label.

    Observation: a Dict. `lock` is one of four colours. `keys` is a list of one to four keys, each
    with a different `colour`, a `door` and a meaningless `weight`. `walk` is the door being walked
    to, and the number of steps taken towards it.

    Action: a step towards one of three doors. A step towards another door starts the walk again.

    Reward: 1 on reaching the right door, −1 on reaching another, and otherwise 0.

    Episode end: terminated after three steps in a row towards one door. The registered env is
    truncated after 30 ticks.

    Info: `is_success`, on the tick that reaches a door.
    """

    def __init__(self) -> None:
        spaces = gym.spaces
        key = spaces.Dict(
            colour=spaces.Discrete(COLOURS),
            door=spaces.Discrete(DOORS),
            weight=spaces.Box(0, 1, ()),
        )
        walk = spaces.Tuple([spaces.Discrete(DOORS), spaces.Discrete(_WALK_TICKS + 1)])
        self.observation_space = spaces.Dict(
            {"lock": spaces.Discrete(COLOURS), "keys": Repeated(key, MAX_KEYS), "walk": walk}
        )
        self.action_space = spaces.Discrete(DOORS)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        refuse_options("Doors", options)
        super().reset(seed=seed)
        rng = self.np_random
        colours = rng.permutation(COLOURS)[: rng.integers(1, MAX_KEYS + 1)].tolist()
        keys = [
            {"colour": c, "door": int(rng.integers(DOORS)), "weight": np.array(rng.random(), "f4")}
            for c in colours
        ]
        self._obs: dict[str, Any] = {"lock": int(rng.choice(colours)), "keys": keys, "walk": (0, 0)}
        return self._obs, {}

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        door, steps = self._obs["walk"]
        steps = steps + 1 if action == door else 1
        self._obs = self._obs | {"walk": (int(action), steps)}
        if steps < _WALK_TICKS:
            return self._obs, 0.0, False, False, {}
        right = bool(action == right_door(self._obs))
        return self._obs, 1.0 if right else -1.0, True, False, {"is_success": right}


def right_door(obs: dict[str, Any]) -> int:
    """The door on the label of the key that has the lock's colour."""
    return next(key["door"] for key in obs["keys"] if key["colour"] == obs["lock"])
