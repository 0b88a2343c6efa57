"""One dataclass gives a component its arguments, its help and its config keys."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields

import gymnasium as gym
import pytest
from omegaconf import OmegaConf, ValidationError

from experiments.config.instantiate import build
from experiments.config.schema import SCHEMAS
from experiments.config.schema.derived import Key, schema
from hrl.errors import InputError
from hrl.settings import takes
from hrl.settings.arguments import descriptions


@dataclass(frozen=True, kw_only=True)
class WheelSettings:
    """The settings of a wheel.

    Args:
        rate: turns a second, or a function that
            gives them.
        spokes: their lengths.
    """

    rate: float | Callable[[float], float] = 2.0
    spokes: Sequence[int] = (3, 4)


@dataclass(frozen=True, kw_only=True)
class CartSettings(WheelSettings):
    """The settings of a cart.

    Args:
        loads: one weight, or several.
        labels: a text for each load.
    """

    rate: float | Callable[[float], float] = 0.5
    loads: int | Sequence[int] = 1
    labels: Mapping[str, str] = field(default_factory=dict)


def test_a_component_shows_its_settings_among_its_arguments():
    @takes(WheelSettings)
    class Wheel:
        """Rolls.

        Args:
            road: where.
            **settings: those of `WheelSettings`.

        Raises:
            InputError: uphill.
        """

        def __init__(self, road, **settings):
            self.given = WheelSettings(**settings)

    shown = inspect.signature(Wheel).parameters
    assert [(name, one.default) for name, one in shown.items()][1:] == [
        ("rate", 2.0),
        ("spokes", (3, 4)),
    ]
    assert Wheel.__doc__ == (
        "Rolls.\n\nArgs:\n    road: where.\n    rate: turns a second, or a function that\n"
        "        gives them.\n    spokes: their lengths.\n\nRaises:\n    InputError: uphill."
    )


def test_a_schema_has_the_settings_as_keys_that_can_be_changed_within_their_types():
    wheel = schema(WheelSettings, target="shop.Wheel")
    node = OmegaConf.structured(schema(CartSettings, spare=Key(wheel, wheel()), owner=Key(str)))
    node.loads, node.spare.rate = [1, 2], 7
    assert OmegaConf.to_container(node) == {
        "_target_": "???",
        **{"rate": 0.5, "spokes": [3, 4], "loads": [1, 2], "labels": {}, "owner": "???"},
        "spare": {"_target_": "shop.Wheel", "rate": 7.0, "spokes": [3, 4]},
    }
    for key, value in ("rate", "fast"), ("spokes", ["long"]), ("labels", 3), ("spare", None):
        with pytest.raises(ValidationError):
            node[key] = value


def test_a_misspelt_setting_in_a_config_is_named():
    spaces = dict.fromkeys(("observation_space", "action_space"), gym.spaces.Discrete(2))
    with pytest.raises(InputError, match="Gail takes no stpes"):
        build({"_target_": "discriminators.Gail", "stpes": 3}, "discriminator", **spaces)


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_setting_is_described(name):
    waiting = list(getattr(SCHEMAS[name], "settings", [SCHEMAS[name]]))
    while waiting:
        kind = waiting.pop()
        assert {one.name for one in fields(kind)} <= descriptions(kind).keys()
        waiting += [one.type for one in fields(kind) if one.type is one.default_factory]
