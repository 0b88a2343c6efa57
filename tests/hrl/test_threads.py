import threading

import gymnasium as gym
import pytest
import torch

from discriminators import Gail
from hrl.networks import data_parallel, spread
from hrl.networks.threads import run_in_parallel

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

    with data_parallel(Gail(*SPACES)):
        assert sorted(run_in_parallel(meeting.wait, meeting.wait)) == [0, 1]
        with pytest.raises(ZeroDivisionError):
            run_in_parallel(fail_on_the_helper, fail_on_the_helper)
    assert torch.get_num_threads() == 2


def test_spread_is_another_name_for_data_parallel():
    assert spread is data_parallel


@pytest.mark.parametrize(
    "net",
    [{"spectral_norm": True}, {"hidden": [512, 512]}, {"encoder": torch.nn.Dropout()}],
    ids=["keeps statistics", "large", "a user's own"],
)
def test_other_networks_keep_torchs_own_threads(net):
    with data_parallel(Gail(*SPACES, net)):
        assert torch.get_num_threads() == 2
