import os
import threading

import gymnasium as gym
import joblib
import pytest
import torch
from threadpoolctl import threadpool_limits

from discriminators import Gail
from hrl.networks import data_parallel
from hrl.networks.threads import keep_to_usable_cores, run_in_parallel

SPACES = gym.spaces.Box(-1, 1, (3,)), gym.spaces.Discrete(2)


@pytest.fixture(autouse=True)
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_inside_data_parallel_calls_meet_and_a_helpers_error_comes_back():
    meeting = threading.Barrier(2, timeout=30)

    def fail_on_the_helper():
        meeting.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with data_parallel(Gail(*SPACES)):
        assert sorted(run_in_parallel(meeting.wait, meeting.wait)) == [0, 1]
        with pytest.raises(ZeroDivisionError):
            run_in_parallel(fail_on_the_helper, fail_on_the_helper)
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize(
    "net",
    [{"spectral_norm": True}, {"hidden": [512, 512]}, {"encoder": torch.nn.Dropout()}],
    ids=["keeps statistics", "large", "a user's own"],
)
def test_other_networks_keep_torchs_own_threads(net):
    with data_parallel(Gail(*SPACES, net)):
        assert torch.get_num_threads() == 2


@pytest.mark.parametrize(("cores", "named", "threads"), [(1, "", 1), (1, "2", 2), (64, "", 2)])
def test_threads_are_lowered_to_a_quota_unless_they_were_named(monkeypatch, cores, named, threads):
    monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
    monkeypatch.setenv("OMP_NUM_THREADS", named)
    with threadpool_limits():  # puts the limits back
        keep_to_usable_cores()
        assert torch.get_num_threads() == threads


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_threads_keep_to_an_affinity_mask(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        with threadpool_limits():
            keep_to_usable_cores()
            assert torch.get_num_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)
