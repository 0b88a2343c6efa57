"""The names of the games that ale-py bundles, and what is known of Pong's and Freeway's RAM."""

import difflib
import re
from typing import NamedTuple, cast

import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import import_extra

_MULTIPLAYER_ONLY = ("combat", "joust", "maze_craze", "warlords")
_GYM_ID = re.compile(
    r"(?:ale_py:)?(?:ale/|atari[_/-])?(?P<game>.*?)(?P<ram>-ram)?"
    r"(?:noframeskip|deterministic)?(?:-v\d+|\.bin)?",
    re.DOTALL,
)
_FREEWAY_TIMER, _FREEWAY_SCORED = 106, 128

FREEWAY_LANES_Y = 20 + 16 * np.arange(10)
FREEWAY_CAR_SPEEDS = 1 / np.array([5, 4, 3, 2, 1, -1, -2, -3, -4, -5])  # pixels a frame, by lane


class ScoreLocation(NamedTuple):
    """Where a game keeps and draws its score.

    Attributes:
        ram_bytes: the addresses of the score and of the pointers to its digits.
        screen_rows: the first row of the screen that shows it, and the row after the last.
    """

    ram_bytes: tuple[int, ...]
    screen_rows: tuple[int, int]


SCORE_LOCATIONS = {
    "pong": ScoreLocation((7, 13, 14, 69, 71, 73, 75), (0, 24)),
    "freeway": ScoreLocation((93, 95, 97, 99, 103, 104), (0, 14)),
}


def game_ids() -> list[str]:
    """List the ids of all bundled games that one player can play, in alphabetical order."""
    roms = import_extra("ale_py.roms", "atari")
    return sorted(set(roms.get_all_rom_ids()) - set(_MULTIPLAYER_ONLY))


def game_id(name: str) -> str:
    """Get the id of a game from any of its usual names.

    Args:
        name: such as `Pong`, `ALE/Pong-v5` or `PongNoFrameskip-v4`. A version or `NoFrameskip` in
            it is ignored, and changes no setting.

    Returns:
        One of `game_ids()`, such as `pong`.

    Raises:
        InputError: if there is no such game for one player.
    """
    key, known = _letters(_parse_name(name)["game"]), {_letters(game): game for game in game_ids()}
    if key in known:
        return known[key]
    if key in map(_letters, _MULTIPLAYER_ONLY):
        raise InputError(f"the game {name!r} has no mode for one player")
    nearest = [known[match] for match in difflib.get_close_matches(key, known, n=3, cutoff=0)]
    raise InputError(f"there is no game {name!r}; the nearest are {', '.join(nearest)}")


def is_ram_id(name: str) -> bool:
    """Whether this is one of Gym's ids for RAM observations, such as `Pong-ram-v4`."""
    return _parse_name(name)["ram"] is not None


def was_hit(game: str, ram_before: Array, ram_after: Array) -> bool:
    """Whether the player had an accident that costs no life or point. Only Freeway's is known."""
    timer = ram_after[_FREEWAY_TIMER]  # counts down; a hit sets it, and a crossing sets it higher
    return game == "freeway" and bool(ram_before[_FREEWAY_TIMER] < timer < _FREEWAY_SCORED)


def _parse_name(name: str) -> re.Match[str]:
    if not isinstance(name, str):
        raise InputError(
            f"expected a game's name, got {name!r}; an env that is already made would skip "
            "frames twice"
        )
    return cast(re.Match[str], _GYM_ID.fullmatch(name.strip().lower()))  # every text matches


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
