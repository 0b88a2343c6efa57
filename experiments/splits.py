"""Which recordings train, validate and test."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from hrl.errors import InputError

SPLITS = ("train", "val", "test")


def fill_splits(
    locations: Mapping[str, Iterable[int]], given: Mapping[str, Any], needed: Sequence[str]
) -> dict[str, list[list[int]]]:
    """Check the `needed` splits and fill the unset ones. Each becomes a list for each location.

    A split is given as such lists, or as numbers that count in every location which has them.
    """
    available = {name: sorted(numbers) for name, numbers in locations.items()}
    named = {
        split: _by_location(split, given[split], available, checked=split in needed)
        for split in SPLITS
        if given[split] is not None
    }
    filled = []
    for index, (location, numbers) in enumerate(available.items()):
        own = {split: lists[index] for split, lists in named.items()}
        for first, second in combinations([split for split in own if split in needed], 2):
            if shared := sorted(set(own[first]) & set(own[second])):
                raise InputError(
                    f"recording {shared[0]} of {location} is in both data.{first} and data.{second}"
                )
        filled.append(_fill(numbers, own))
    splits = {split: [own[split] for own in filled] for split in SPLITS}
    if not any(splits["val"]):
        splits["val"] = splits["train"]
    for split in needed:
        if not any(splits[split]):
            raise InputError(
                f"no recording is left for data.{split}: "
                f"the other splits take all of {_listed(available)}"
            )
    return {split: splits[split] for split in needed}


def _by_location(
    split: str, given: Any, available: Mapping[str, list[int]], *, checked: bool
) -> list[list[int]]:
    """A split that the command does not need may be left over from other data, so it passes."""
    if _is_numbers(given):
        lists = [[n for n in given if n in numbers] for numbers in available.values()]
        unknown = [n for n in given if not any(n in numbers for numbers in lists)]
    elif isinstance(given, list) and len(given) == len(available) and all(map(_is_numbers, given)):
        lists, pairs = given, zip(given, available.values(), strict=True)
        unknown = [n for own, numbers in pairs for n in own if n not in numbers]
    elif checked:
        raise InputError(
            f"data.{split} must be a list of recording numbers, or one such list for each "
            f"location ({', '.join(available)}), got {given!r}"
        )
    else:
        return [[] for _ in available]
    if checked and unknown:
        raise InputError(
            f"data.{split} names {unknown}, but the recordings are {_listed(available)}"
        )
    if checked and not any(lists):
        raise InputError(f"data.{split} is empty; name a recording, or leave it unset")
    if checked and any(len(set(own)) < len(own) for own in lists):
        raise InputError(f"data.{split} names a recording twice: {given}")
    return lists


def _fill(available: list[int], named: Mapping[str, list[int]]) -> dict[str, list[int]]:
    """Share out the recordings of one location that no split names.

    Test takes the highest number, validation the highest fifth of the rest (at least one), and
    training all others.
    """
    splits = dict(named)
    free = [n for n in available if not any(n in numbers for numbers in splits.values())]
    if "test" not in splits:
        splits["test"], free = free[-1:], free[:-1]
    if "val" not in splits:
        spare = len(free) - ("train" not in splits)
        keep = len(free) - max(0, min(spare, max(1, len(free) // 5)))
        splits["val"], free = free[keep:], free[:keep]
    splits.setdefault("train", free)
    return splits


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(type(item) is int for item in value)


def _listed(available: Mapping[str, list[int]]) -> str:
    return " and ".join(f"{numbers} of {name}" for name, numbers in available.items())
