"""The bundled games: their names, and what is known of their insides."""

import difflib
import re
from typing import NamedTuple

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import import_extra

_MULTIPLAYER_ONLY = ("combat", "joust", "maze_craze", "warlords")
_DECORATED = re.compile(
    r"(?:ale_py:)?(?:ale/|atari[_/-])?(?P<game>.*?)(?P<ram>-ram)?"
    r"(?:noframeskip|deterministic)?(?:-v\d+|\.bin)?",
    re.DOTALL,
)
_FREEWAY_TIMER, _FREEWAY_SCORED = 106, 128


class Score(NamedTuple):
    """Where a game keeps its score, with the pointers to its digits, and where it draws it."""

    ram_bytes: tuple[int, ...]
    screen_rows: tuple[int, int]


SCORES = {
    "pong": Score((7, 13, 14, 69, 71, 73, 75), (0, 24)),
    "freeway": Score((93, 95, 97, 99, 103, 104), (0, 14)),
}


def game_ids() -> list[str]:
    """Every bundled game that one player can play."""
    roms = import_extra("ale_py.roms", "atari")
    return sorted(set(roms.get_all_rom_ids()) - set(_MULTIPLAYER_ONLY))


def game_id(name: str) -> str:
    """`pong` from `Pong`, `ALE/Pong-v5` or `PongNoFrameskip-v4`. A suffix sets nothing."""
    key, known = _letters(_parts(name)["game"]), {_letters(game): game for game in game_ids()}
    if key in known:
        return known[key]
    if key in map(_letters, _MULTIPLAYER_ONLY):
        raise InputError(f"the game {name!r} has no mode for one player")
    nearest = [known[match] for match in difflib.get_close_matches(key, known, n=3, cutoff=0)]
    raise InputError(f"there is no game {name!r}; the nearest are {', '.join(nearest)}")


def names_ram(name: str) -> bool:
    """Whether this is one of Gym's ids for RAM observations, such as `Pong-ram-v4`."""
    return _parts(name)["ram"] is not None


def was_hit(game: str, ram_before: Array, ram_after: Array) -> bool:
    """A mishap that costs neither a life nor a point. Only Freeway's is known."""
    timer = ram_after[_FREEWAY_TIMER]  # counts down; a hit winds it up, and a crossing further
    return game == "freeway" and bool(ram_before[_FREEWAY_TIMER] < timer < _FREEWAY_SCORED)


def _parts(name: str) -> re.Match[str]:
    if not isinstance(name, str):
        raise InputError(
            f"expected a game's name, got {name!r}; an env that is already made would skip "
            "frames twice"
        )
    parts = _DECORATED.fullmatch(name.strip().lower())
    assert parts is not None
    return parts


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
