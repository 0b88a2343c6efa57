"""`check_ram_choice`: refuses an experiment's bytes of the RAM where they would mean nothing.

The experiments for Pong and Freeway observe a few chosen bytes, which an override of the game or
of the observation leaves in place. Each message names the overrides that would work.
"""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.runs.files import StoredRun, read_run
from hrl.atari.games import SCORE_LOCATIONS, game_id, is_ram_id
from hrl.demonstrations import formats
from hrl.errors import InputError, errors_about
from hrl.settings.atari import RAM_BYTES

# The choices in `conf/experiment`, and the game that each is for.
CHOSEN_FOR = [
    ("pong", "ram_bytes", [8, 49, 51, 54, 56, 58, 60]),
    ("pong", "ram_bytes", [49, 50, 51, 54, 56, 58]),
    ("pong", "ram_bits", [[8, 1], [56, 3], [58, 2]]),
    ("freeway", "ram_bytes", [14, 106, *range(108, 118)]),
]

Env = Mapping[str, Any]  # the config of one


def check_ram_choice(config: Config, run: StoredRun | None) -> None:
    """Raise an `InputError` if `env.ram_bytes` or `env.ram_bits` do not suit the rest of a config.

    Args:
        config: a command's settings.
        run: the stored run that it uses. What that run was made with is never refused.
    """
    if not _chooses_ram(env := config.env.node):
        return
    if run is None or _view(run.config["env"]) != _view(env):
        _check_game(env)
    if config.demos is not None and (run is None or run.config["demos"] != config.demos):
        with errors_about(config.demos):
            _check_demonstrations(env, Path(config.demos))
    if run is None and isinstance(config.discriminator, FrozenConfig):
        with errors_about("discriminator.run"):
            theirs = read_run(Path(config.discriminator.run)).config["env"]
            if "game" in theirs and _view(theirs) != _view(env):
                raise InputError(
                    f"its reward has learned on other observations than {_described(env)}; use "
                    + _overrides(**_view(theirs))
                )


def advice_for_model(config: Config) -> str:
    """What to add to the message about a `model=` that does not fit the env's observations."""
    if not _chooses_ram(env := config.env.node):
        return ""
    return (
        f". This experiment observes {_described(env)}. For a model of the screen use "
        f"{_overrides(game_id(env['game']))}, and for one of the whole RAM add env.observation=ram"
    )


def _chooses_ram(env: Env) -> bool:
    return "game" in env and bool(env.get("ram_bytes") or env.get("ram_bits"))


def _view(env: Env) -> dict[str, Any]:
    """The settings that decide what an observation's numbers mean."""
    if "game" not in env:
        return {}
    observation = env.get("observation") or ("ram" if is_ram_id(env["game"]) else "screen")
    chosen = {key: env.get(key) or None for key in ("stack", "ram_bytes", "ram_bits")}
    return {"game": game_id(env["game"]), "observation": observation, **chosen}


def _check_game(env: Env) -> None:
    game, observation = (_view(env)[key] for key in ("game", "observation"))
    if observation == "screen":
        raise InputError(
            f"{_described(env)} chooses from the RAM, but env.observation is screen; use "
            f"{_overrides(game, observation)}, or else env.observation=ram"
        )
    for own, key, value in CHOSEN_FOR:
        if env.get(key) == value and game != own:
            raise InputError(
                f"env.{key}={_text(value)} is chosen for {own}, and means nothing in {game}; use "
                f"{_overrides(game, 'ram')}, with any env.ram_bytes that suit that game"
            )


def _check_demonstrations(env: Env, path: Path) -> None:
    """They must have as many bytes, and none of the bits that the env hides."""
    with warnings.catch_warnings(action="ignore"):  # they come when the demonstrations are loaded
        episodes = formats.read(path)
    shape: list[int] = list(getattr(episodes[0].obs, "shape", ())[1:]) if episodes else []
    if len(shape) < 2:
        return  # as nested observations are, which their space will check
    addresses, bits = env.get("ram_bytes") or range(RAM_BYTES), dict(env.get("ram_bits") or ())
    highest = [2 ** bits.get(address, 8) - 1 for address in addresses]
    if shape[1:] == [len(addresses)] and all(np.all(one.obs <= highest) for one in episodes):
        return
    advice = _overrides(game_id(env["game"]), "screen")
    if len(shape) == 2:
        advice = _overrides(game_id(env["game"]), "ram", stack=shape[0])
        advice += " and the env.ram_bytes that they were recorded with" * (shape[1] != RAM_BYTES)
    raise InputError(f"these demonstrations were not recorded with {_described(env)}; use {advice}")


def _described(env: Env) -> str:
    return " ".join(f"env.{k}={_text(env[k])}" for k in ("ram_bytes", "ram_bits") if env.get(k))


def _overrides(game: str, observation: str | None = None, **more: Any) -> str:
    settings = {"game": game, "observation": observation, **more}
    settings["hide_score"] = None if game in SCORE_LOCATIONS else False
    words = [f"env.{key}={_text(value)}" for key, value in settings.items() if value is not None]
    return " ".join(["experiment=atari", *words])


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
