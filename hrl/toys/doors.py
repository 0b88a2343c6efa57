"""A task whose answer lies in a list inside a Dict."""

from typing import Any

import gymnasium as gym
import numpy as np

from hrl.trees import Repeated

COLOURS, DOORS, MOST_KEYS = 4, 3, 4
_WALK_TICKS = 3


class Doors(gym.Env[dict[str, Any], int]):
    """`hrl/Doors-v0`: walk to the door that the key of the lock's colour is labelled with.

    Action: a step towards one of three doors. A step towards another door starts afresh.

    Observation: `lock`, a colour; `keys`, a list of one to four, each a `colour` of its own, a
    `door` and a meaningless `weight`; and `walk`, the door being walked to and the steps taken.

    Reward: 1 at the right door, −1 at another.

    End: terminated after three steps towards one door; as registered, truncated after 30 ticks.

    Info: `is_success`.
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
            {"lock": spaces.Discrete(COLOURS), "keys": Repeated(key, MOST_KEYS), "walk": walk}
        )
        self.action_space = spaces.Discrete(DOORS)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        colours = rng.permutation(COLOURS)[: rng.integers(1, MOST_KEYS + 1)].tolist()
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
    return next(key["door"] for key in obs["keys"] if key["colour"] == obs["lock"])
