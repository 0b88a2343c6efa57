import threading

import gymnasium as gym
import pytest
import torch

from discriminators import Gail
from hrl.networks import spread
from hrl.networks.threads import side_by_side

SPACES = gym.spaces.Box(-1, 1, (3,)), gym.spaces.Discrete(2)


@pytest.fixture(autouse=True)
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_inside_spread_calls_meet_and_a_helpers_error_comes_back():
    meeting = threading.Barrier(2, timeout=30)

    def fail_on_the_helper():
        meeting.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with spread(Gail(*SPACES)):
        assert sorted(side_by_side(meeting.wait, meeting.wait)) == [0, 1]
        with pytest.raises(ZeroDivisionError):
            side_by_side(fail_on_the_helper, fail_on_the_helper)
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize(
    "net",
    [{"spectral_norm": True}, {"hidden": [512, 512]}, {"encoder": torch.nn.Dropout()}],
    ids=["keeps statistics", "large", "a user's own"],
)
def test_other_networks_keep_torchs_own_threads(net):
    with spread(Gail(*SPACES, net)):
        assert torch.get_num_threads() == 2
