import copy
import re

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from hypothesis import given
from hypothesis import strategies as st

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.networks.encoders import Network
from hrl.networks.inputs import Inputs
from hrl.options import GymBatch
from hrl.transitions import Trajectory
from hrl.trees import BoundSequences, Repeated, TreeBox, bounded, unbatch
from tests.nested import SPACES, Sender, plain, values_of

SHAPES = st.sampled_from([(), (1,), (3,), (2, 2), (4, 4, 1)])
LEAVES = st.one_of(
    st.builds(Box, st.just(-np.inf), st.just(np.inf), SHAPES, st.sampled_from(["f4", "f8"])),
    st.builds(Box, st.just(0), st.just(255), SHAPES, st.just(np.uint8)),
    st.builds(Box, st.just(-(2**30)), st.just(2**30), SHAPES, st.sampled_from(["i4", "i8"])),
    st.builds(Discrete, st.integers(1, 300), start=st.integers(-3, 3)),
    st.builds(MultiDiscrete, st.sampled_from([[2, 5], [[2, 3], [4, 1]]])),
    st.builds(MultiBinary, st.sampled_from([3, (2, 2)])),
)
TREES = st.recursive(
    LEAVES,
    lambda parts: st.one_of(
        st.dictionaries(st.text("abc", min_size=1), parts, min_size=1, max_size=3).map(Dict),
        st.lists(parts, min_size=1, max_size=3).map(Tuple),
        st.builds(Repeated, parts, st.integers(1, 3)),
    ),
    max_leaves=6,
)
PLAYER = {"position": np.ones(2, np.float32), "items": [1, 2]}


@given(TREES, st.integers(0, 99))
def test_flattening_and_restoring_is_the_identity(tree, seed):
    space = TreeBox(tree)
    space.seed(seed)
    values = [tree.sample() for _ in range(3)]
    rows = np.array([space.flatten(value) for value in values])
    assert all(row in space for row in rows)
    assert all(space.restore(row) in tree for row in rows)
    assert plain([space.restore(row) for row in rows]) == plain(values)
    assert plain(unbatch(space.split(torch.as_tensor(rows)))) == plain(values)


@given(TREES)
def test_the_default_encoder_takes_any_tree(tree):
    space = TreeBox(tree)
    space.seed(0)
    rows, inputs = np.array([space.sample() for _ in range(4)]), Inputs(space)
    inputs.fit(rows)
    network = Network(inputs, 2, hidden=[4], item_hidden=[3])
    alone = torch.cat([network(inputs(row[None])) for row in rows])
    torch.testing.assert_close(network(inputs(rows)), alone)


def test_it_ignores_padding_and_the_order_of_a_list_but_not_its_items():
    space, other = TreeBox(SPACES["lists"]), PLAYER | {"items": [5, 1, 3]}
    lists = [[PLAYER, other], [other | {"items": [1, 3, 5]}, PLAYER], [PLAYER, PLAYER]]
    rows, inputs = np.array([space.flatten({"players": one}) for one in lists]), Inputs(space)
    rows[1, -3:] = 2
    first, shuffled, changed = Network(inputs, 3)(inputs(rows))
    torch.testing.assert_close(first, shuffled)
    assert (first - changed).abs().max() > 1e-3


def test_images_with_flags_stay_bytes_and_get_a_cnn():
    space = TreeBox(Dict(image=Box(0, 255, (64, 64, 3), np.uint8), flag=Discrete(2)))
    assert space.dtype == np.uint8
    assert torch.nn.Conv2d in map(type, Network(Inputs(space), 1).modules())


@pytest.mark.parametrize(
    ("third", "message"),
    [
        (
            PLAYER | {"items": [1] * 8},
            "players[2].items: expected a list of at most 7, got one of 8",
        ),
        (PLAYER | {"items": [1, 6]}, "players[2].items[1]: expected a value in Discrete(5"),
        (PLAYER | {"items": [1.5]}, "players[2].items[0]"),
        (PLAYER | {"items": "12"}, "players[2].items: expected a list, got a str"),
        (PLAYER | {"position": [1, np.nan]}, "players[2].position"),
        (PLAYER | {"position": [1, 2, 3]}, "players[2].position: expected shape (2,)"),
        (PLAYER | {"position": None}, "players[2].position"),
        ({"items": []}, "players[2]: expected a dict with the keys"),
    ],
)
def test_a_misfit_is_refused_with_its_path(third, message):
    env = Sender("lists")
    env.values[0] = {"players": [PLAYER, PLAYER, third]}
    with pytest.raises(InputError, match=re.escape(message)):
        GymBatch([env]).reset(np.array([0]), [None], [None])


def test_a_whole_number_too_large_to_keep_is_refused():
    with pytest.raises(InputError, match=r"at \[0\]"):
        TreeBox(Tuple([Box(0, 2**62, (), np.int64)])).flatten((2**53 + 1,))


def test_a_sequence_needs_a_bound_and_then_passes():
    env = gym.Wrapper(Sender("lists"))
    player = Dict(position=Box(1, 9, (2,)), items=Sequence(Discrete(5, start=1)))
    env.observation_space = Dict(players=Sequence(player))
    with pytest.raises(InputError, match="players is a Sequence with no bound"):
        GymBatch([env])
    with pytest.raises(InputError, match=r"players\[\].items"):
        BoundSequences(env, {"players": 4})
    batch = GymBatch([BoundSequences(env, {"players": 4, "players[].items": 7})])
    assert batch.observation_space == TreeBox(SPACES["lists"])


def test_a_stacked_sequence_becomes_a_list():
    space = TreeBox(bounded(Sequence(Dict(a=Discrete(9)), stack=True), 3))
    assert space.restore(space.flatten({"a": np.array([4, 7])})) == [{"a": 4}, {"a": 7}]


@pytest.mark.parametrize("name", SPACES)
def test_demonstrations_take_trees_and_give_them_back_from_disk(name, tmp_path):
    values, spaces = values_of(name, 0), (SPACES[name], Discrete(2))
    Demonstrations([Trajectory(values, np.zeros(5, int), True)], *spaces).save(tmp_path)
    loaded = Demonstrations.load(tmp_path, *spaces)
    assert plain(unbatch(loaded.observation_space.split(loaded.trajectories[0].obs))) == plain(
        values
    )


def test_demonstrations_of_another_tree_of_the_same_size_are_refused(tmp_path):
    space = Dict(a=Discrete(2))
    shown = Trajectory([{"a": 0}, {"a": 1}], np.zeros(1, int), True)
    Demonstrations([shown], space, Discrete(2)).save(tmp_path)
    with pytest.raises(InputError, match="observation space"):
        Demonstrations.load(tmp_path, Dict(b=copy.copy(space["a"])), Discrete(2))
