import gymnasium as gym
import numpy as np
import pytest
import torch

from hrl.atari.nearby_cars import NearbyCars
from hrl.errors import InputError


def test_it_shows_the_next_two_lanes_and_no_clock():
    def seen(y, **cars):
        ram = [y, 0, *(cars.get(f"lane_{lane}", 120) for lane in range(10))]
        return encoder(torch.tensor([[ram]], dtype=torch.uint8))[0].tolist()

    encoder = NearbyCars(gym.spaces.Box(0, 255, (1, 12), np.uint8))
    # At 84 the chicken is in lane 4, whose car drives right. That of lane 5 drives left.
    assert seen(84, lane_4=38, lane_5=38) == pytest.approx([0, -2, 0, -1, -3, 2, 2])
    assert seen(84, lane_3=46, lane_6=46, lane_4=90) == seen(84)
    assert seen(90, lane_4=46) != seen(90)
    assert seen(91, lane_4=46) == seen(91)
    assert seen(177, lane_9=46) != seen(177)
    with pytest.raises(InputError, match="ram_bytes of experiment=freeway"):
        NearbyCars(gym.spaces.Box(0, 255, (4, 84, 84), np.uint8))
