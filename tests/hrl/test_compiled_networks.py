"""The kernels for small networks, against the same network in float64, which torch computes."""

import contextvars
import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hrl.networks.encoders import Network
from hrl.networks.inputs import Inputs
from hrl.networks.modes import using_kernels
from hrl.spaces import SetBox

ROWS = st.sampled_from([0, 1, 7, 96, 200, 2101])
SIZES = st.lists(st.sampled_from([1, 5, 16, 17, 40]), max_size=3)


@pytest.fixture(autouse=True, scope="module")
def kernels():
    with using_kernels():
        yield


def set_of(fixed=3, features=4, places=5):
    names = [f"f{number}" for number in range(fixed + features)]
    return SetBox(names[:fixed], ["present", *names[fixed + 1 :]], places, 10.0)


def example(space, rows, outputs=3, **settings):
    torch.manual_seed(0)
    network, x = Network(Inputs(space), outputs, **settings), torch.randn(rows, *space.shape)
    return network, copy.deepcopy(network).double(), x


def is_compiled(output):
    return "_Operation" in output.grad_fn.name()


def assert_same(ours, exact):
    for one, other in zip(ours, exact, strict=True):
        np.testing.assert_allclose(one.detach(), other.detach(), rtol=1e-3, atol=1e-3)


def output_and_gradients(network, x, **extra):
    output = network(x, **extra)
    weights = torch.linspace(-1, 2, output.numel(), dtype=x.dtype).reshape(output.shape)
    inputs = list(network.parameters())
    return output, *torch.autograd.grad((output * weights).sum(), inputs)


@settings(max_examples=60)
@given(ROWS, SIZES, SIZES, st.integers(0, 3), st.integers(1, 7))
def test_a_set_network_equals_torchs(rows, hidden, item_hidden, extras, places):
    shape = {"hidden": hidden, "item_hidden": [*item_hidden, 6], "extra_features": extras}
    network, exact, x = example(set_of(places=places), rows, **shape)
    extra = torch.randn(rows, extras)
    ours = output_and_gradients(network, x, extra=extra)
    assert is_compiled(ours[0])
    assert_same(ours, output_and_gradients(exact, x.double(), extra=extra.double()))
    with torch.no_grad():
        assert torch.equal(network(x, extra=extra), ours[0])


def test_items_without_layers_are_summed_as_they_are():
    network, exact, x = example(set_of(), 9, item_hidden=[])
    assert_same(output_and_gradients(network, x), output_and_gradients(exact, x.double()))


@pytest.mark.parametrize("by_inputs", [False, True])
def test_a_gradient_can_be_differentiated_again(by_inputs):
    def second_derivatives(network, x):
        weights = list(network.parameters())
        first = [x.requires_grad_()] if by_inputs else weights
        slopes = torch.autograd.grad(network(x).tanh().sum(), first, create_graph=True)
        return torch.autograd.grad(sum(one.square().sum() for one in slopes), weights)

    network, exact, x = example(set_of(), 4)
    assert_same(second_derivatives(network, x.clone()), second_derivatives(exact, x.double()))


def test_a_weight_that_is_used_twice_counts_each_path_once():
    def gradients(network, x):
        network.head = network.trunk[2]
        return torch.autograd.grad(network(x).sum(), list(network.parameters()), create_graph=True)

    network, exact, x = example(set_of(), 4, hidden=[3, 3])
    assert_same(gradients(network, x), gradients(exact, x.double()))


def test_outside_our_own_steps_a_network_is_plain_torch():
    network, _, x = example(set_of(), 4)
    assert is_compiled(network(x))
    assert not is_compiled(contextvars.Context().run(network, x))


def test_hooks_still_see_every_layer():
    (network, _, x), seen = example(set_of(), 4), []
    network.encoder.item[0].register_forward_hook(lambda *_: seen.append("item"))
    network.head.register_forward_hook(lambda *_: seen.append("head"))
    network(x)
    assert seen == ["item", "head"]


def test_a_pruned_layer_has_the_size_of_its_weights():
    network, exact, x = example(set_of(), 4)
    for name in "weight", "bias":
        setattr(network.head, name, torch.nn.Parameter(getattr(network.head, name)[:2].clone()))
    assert_same([network(x)], [exact(x.double())[:, :2]])
    network.head = torch.nn.Linear(5, 2)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        network(x)


def test_a_value_that_is_no_number_reaches_the_output_of_its_row_alone():
    network, _, x = example(set_of(), 8)
    x[5, 0] = torch.nan
    assert network(x).isnan().any(dim=1).tolist() == [row == 5 for row in range(8)]


def test_a_wrong_shape_is_refused_before_a_kernel_reads_it():
    network, _, x = example(set_of(), 8)
    with pytest.raises(RuntimeError, match="shape"):
        network(x[:, 1:])
