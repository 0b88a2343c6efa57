"""What a user's own `JointEnv` returns is checked."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from hrl.errors import InputError
from hrl.multiagent import JointExecutor, Seats
from hrl.protocols import Tick
from tests.toys import always

ROWS, OBS = np.arange(2), np.zeros((2, 3), np.float32)
LAST = Tick(OBS, np.array([1.0, 2.0]), np.ones(2, bool), np.zeros(2, bool), {})


class OneTick:
    def __init__(self, entries=None, ticks=None):
        self.agents = {"a": Seats(Box(-1, 1, (3,)), Discrete(2), 2, 2)}
        self.entries = {"a": (ROWS, OBS)} if entries is None else entries
        self.ticks = {"a": LAST} if ticks is None else ticks

    def reset(self, seed, plays):
        self.left = [self.entries]

    def admit(self):
        return self.left.pop() if self.left else None

    def step(self, moves):
        return self.ticks

    def snapshot(self, agent, rows):
        return OBS[rows]


def played(**results):
    return JointExecutor(OneTick(**results), {"a": None}).rollout({"shared": always(0)})["a"]


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ({"entries": {"a": (ROWS, OBS[:, :1])}}, r"agent a: .*got shape \(2, 1\)"),
        ({"entries": {"a": (ROWS + 1, OBS)}}, "rows from 0 to 1"),
        ({"entries": {"a": (ROWS * 0, OBS)}}, "different rows"),
        ({"entries": {"b": (ROWS, OBS)}}, r"got the keys \['b'\]"),
        ({"ticks": {"a": LAST._replace(obs=OBS + np.inf)}}, "got inf"),
        ({"ticks": {"a": LAST._replace(terminated=[0.5, 1])}}, "True or False"),
        ({"ticks": {"a": LAST._replace(infos={"hit": True})}}, "got the key 'hit'"),
        ({"ticks": {}}, "a Tick for it"),
        ({"ticks": LAST}, "a dict by agent"),
    ],
)
def test_a_wrong_result_is_refused_with_the_envs_name(results, message):
    with pytest.raises(InputError, match=f"the env OneTick.*{message}"):
        played(**results)


def test_flags_may_be_numbers_and_infos_are_copied():
    info = {"hits": [1]}
    episodes = played(ticks={"a": LAST._replace(terminated=np.ones(2, int), infos={1: info})})
    info["hits"].clear()
    assert [(one.statistics["return"], one.info) for one in episodes] == [
        (1, {}),
        (2, {"hits": [1]}),
    ]
