import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from discriminators import Gail
from hrl.errors import InputError
from hrl.learners.actor_critic import ActorCritic
from hrl.networks.encoders import Network
from hrl.networks.inputs import Inputs
from hrl.spaces import SetBox

ACTIONS = gym.spaces.Box(-1, 1, (1,))


def sets(max_items):
    return SetBox(["a", "b"], ["present", "x", "y"], max_items)


@given(st.integers(1, 6), st.integers(0, 999), st.sampled_from([0.0, 1e6, np.nan]))
def test_padding_and_the_order_of_neighbours_change_no_output(max_items, seed, junk):
    rng, space = np.random.default_rng(seed), sets(max_items)
    obs = rng.normal(3, 2, (16, *space.shape)).astype(np.float32)
    items = space.split(obs)[1]
    items[..., 0] = rng.random((16, max_items)) < 0.6
    shuffled = items[:, rng.permutation(max_items)]
    shuffled[shuffled[..., 0] == 0, 1:] = junk
    other = np.concatenate([obs[:, :2], shuffled.reshape(16, -1)], axis=1)
    acts, dones = np.zeros((16, 1), np.float32), np.zeros(16, bool)

    torch.manual_seed(seed)
    masked = gym.spaces.Dict({"obs": space, "mask": gym.spaces.MultiBinary(3)})
    policy = ActorCritic(masked, gym.spaces.Discrete(3), lambda _: 0.0)
    discriminator = Gail(space, ACTIONS, seed=seed)
    policy.inputs.fit(obs)
    discriminator.net.fit(obs, acts)

    def outputs(x):
        with torch.no_grad():
            ours = policy.actor(policy.inputs(x)), policy.critic(policy.inputs(x))
        return np.column_stack([*ours, discriminator(x, acts, x, dones)])

    np.testing.assert_allclose(outputs(other), outputs(obs), atol=1e-5)


def test_a_present_neighbour_does_change_the_output():
    network = Network(Inputs(sets(2)), 1)
    near, far = (
        torch.tensor([[0, 0, 1, 1, 0, 0, 0, 0.0]]),
        torch.tensor([[0, 0, 1, 5, 0, 0, 0, 0.0]]),
    )
    assert network(near) != network(far)


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(-3, 3)), min_size=1, max_size=4))
def test_discrete_values_become_one_hot(parts):
    sizes, starts = zip(*parts, strict=True)
    space = gym.spaces.MultiDiscrete(sizes, start=starts, seed=0)
    value = space.sample()
    hot = Inputs(space)(value[None])[0].numpy()
    np.testing.assert_array_equal(hot, gym.spaces.flatten(space, value))


def test_inputs_are_standardised_once():
    inputs, values = Inputs(gym.spaces.Box(-9, 9, (2,))), np.array([[1, 5], [5, 5]], np.float32)
    inputs.fit(values)
    inputs.fit(values * 100)
    assert inputs(values).tolist() == [[-1, 0], [1, 0]]


@pytest.mark.parametrize("shape", [(3, 10, 12), (10, 12, 3), (84, 84, 4)])
def test_images_of_either_order_reach_a_cnn(shape):
    inputs = Inputs(gym.spaces.Box(0, 255, shape, np.uint8))
    x, network = inputs(np.full((2, *shape), 255, np.uint8)), Network(inputs, 5)
    assert x.shape[1] == min(shape)
    assert x.max() == 1
    assert isinstance(network.encoder[0], torch.nn.Conv2d)
    assert network(x).shape == (2, 5)


@pytest.mark.parametrize("encoder", ["set", "cnn"])
def test_an_encoder_that_does_not_fit_is_refused(encoder):
    with pytest.raises(InputError, match=f"the {encoder} encoder expected .* got Box"):
        Network(Inputs(ACTIONS), 1, encoder=encoder)
