"""What a search varies: Hydra's sweep overrides, and the values that Optuna draws for them."""

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override

from experiments.cli.overrides import quoted
from experiments.config.keys import INCIDENTAL, is_under
from hrl.errors import InputError


@cache
def parse(override: str) -> Override:
    return OverridesParser.create().parse_overrides([quoted(override)])[0]


def key_of(override: str) -> str:
    return parse(override).key_or_group


def size(space: Sequence[str]) -> float:
    """How many different settings there are."""
    return math.prod(_size(parse(word)) for word in space)


def suggest(trial: Any, word: str) -> str:
    """Draw a value for a sweep, and return the override that sets it."""
    sweep = parse(word)
    key, interval = sweep.key_or_group, sweep.value()
    if not isinstance(interval, IntervalSweep):
        return _override(sweep, trial.suggest_categorical(key, _choices(sweep)))
    (low, high), log = _ends(sweep), "log" in interval.tags
    if isinstance(low, int):
        return _override(sweep, trial.suggest_int(key, low, high, log=log))
    digits = 4 + max(0, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    rounded = float(f"{trial.suggest_float(key, low, high, log=log):.{digits}g}")
    return _override(sweep, min(max(rounded, low), high))


def examples(word: str) -> list[str]:
    """An override for each choice of a sweep, or for its ends. A real number is never just 0."""
    if not (sweep := parse(word)).is_interval_sweep():
        return [_override(sweep, choice) for choice in _choices(sweep)]
    return [_override(sweep, end) for end in _ends(sweep) if end or isinstance(end, int)]


def is_drawn_from(space: Sequence[str], overrides: Sequence[str]) -> bool:
    """Whether `overrides` give each sweep one of its choices, or a number for an interval."""
    return len(space) == len(overrides) and all(
        one in examples(word) or (parse(word).is_interval_sweep() and _sets_a_number(word, one))
        for word, one in zip(space, overrides, strict=True)
    )


def needs_no_trust(sweep: str) -> bool:
    """Whether a sweep only gives numbers to a setting of the training itself."""
    found = re.match(r"\+*(\w+(\.\w+)*)=", sweep)
    return bool(found and not is_under(found[1], ("hydra", *INCIDENTAL)) and is_numeric(sweep))


def is_numeric(word: str) -> bool:
    """Whether an override or a sweep gives nothing but numbers, so that it names no code."""
    values = examples(word) if parse(word).is_sweep_override() else [word]
    return all(isinstance(parse(one).value(), int | float) for one in values)


def _sets_a_number(sweep: str, override: str) -> bool:
    start = re.escape(_override(parse(sweep), ""))
    return re.fullmatch(rf"{start}-?[\d.]+(e[+-]\d+)?", override) is not None


def _size(sweep: Override) -> float:
    if not sweep.is_interval_sweep():
        return len(set(_choices(sweep)))
    low, high = _ends(sweep)
    return high - low + 1 if isinstance(low, int) else math.inf


def _ends(sweep: Override) -> tuple[float, float]:
    interval: Any = sweep.value()
    if interval.start >= interval.end or ("log" in interval.tags and interval.start <= 0):
        raise InputError(f"{sweep.input_line}: expected rising ends, both above 0 with log")
    return interval.start, interval.end


def _choices(sweep: Override) -> list[str]:
    if not sweep.is_discrete_sweep() or not (choices := list(sweep.sweep_string_iterator())):
        raise InputError(f"{sweep.input_line}: expected interval(a,b), range(a,b) or a,b,c")
    return choices


def _override(sweep: Override, value: object) -> str:
    return f"{sweep.get_key_element()}={value}"
