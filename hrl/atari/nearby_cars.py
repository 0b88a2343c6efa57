"""`NearbyCars`: an encoder that shows Freeway as the chicken sees it."""

from typing import Any

import gymnasium as gym
import torch
from torch import Tensor, nn

from hrl.atari.games import FREEWAY_CAR_SPEEDS, FREEWAY_LANES_Y
from hrl.errors import InputError

_CHICKEN_X, _LANE_HEIGHT, _ROAD_LENGTH, _SIGHT = 46, 16, 160, 24  # pixels
_LANE_REACH = 6  # pixels above a lane's middle at which its car can still hit the chicken


class NearbyCars(nn.Module):
    """Reduces Freeway's RAM to the chicken and the cars that are close to it in the next two lanes.

    The cars move alike in every game, so all ten together are a clock. A good player is in the
    same place at the same time in every game, and a discriminator that sees the clock learns that
    timetable. A policy that has once fallen behind it gets no more hints.

    Args:
        observation_space: `(stack, 12)` bytes: the chicken's height, its timer and the ten cars.
    """

    lanes_y: Tensor
    speeds: Tensor

    def __init__(self, observation_space: gym.Space[Any]) -> None:
        super().__init__()
        if (observation_space.shape or ())[1:] != (2 + len(FREEWAY_LANES_Y),):
            raise InputError(
                "NearbyCars expected the twelve ram_bytes of experiment=freeway, got "
                f"{observation_space}; set policy.encoder and discriminator.net.encoder to auto"
            )
        for name, values in ("lanes_y", FREEWAY_LANES_Y), ("speeds", FREEWAY_CAR_SPEEDS):
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)

    def forward(self, obs: Tensor) -> Tensor:
        """`(rows, 7)`: if the chicken is frozen, and each car's height, way to go and pace."""
        y, timer, cars_x = obs[:, -1].float().split([1, 1, len(self.speeds)], dim=1)
        passed = (y > self.lanes_y + _LANE_REACH).sum(dim=1, keepdim=True)
        lanes = torch.cat([passed, passed + 1], dim=1).clamp(max=len(self.speeds) - 1)
        speeds = self.speeds[lanes]
        to_go = (_CHICKEN_X - cars_x.gather(1, lanes)) * speeds.sign()
        to_go = (to_go + _ROAD_LENGTH / 2) % _ROAD_LENGTH - _ROAD_LENGTH / 2
        to_go = torch.where(to_go.abs() < _SIGHT, to_go, _SIGHT)
        above = (self.lanes_y[lanes] - y) / _LANE_HEIGHT
        return torch.cat([timer.sign(), 2 * above - 2, 3 * to_go / _SIGHT - 2, 2 * speeds.abs()], 1)
