"""`fill_splits`: divides recording numbers among the splits `train`, `val` and `test`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from hrl.errors import InputError

SPLITS = ("train", "val", "test")
_MOST_SHOWN = 60

Numbers = list[list[int]]  # recording numbers, a list for each location


def fill_splits(
    locations: Mapping[str, Iterable[int]],
    given: Mapping[str, Any],
    needed: Sequence[str],
    used: Mapping[str, Numbers] | None = None,
) -> dict[str, Numbers]:
    """Check the splits that are given, and fill in the others.

    Args:
        locations: the recording numbers of each location.
        given: each split as a list for each location, as one list of numbers that count in every
            location which has them, or as None. They must not overlap, but `val` may equal `train`.
        needed: the splits that the command will use.
        used: by split, the recordings that a stored run has used. Its locations keep those
            splits. If only one split is needed, it gets all of a location that is new to the run.

    Returns:
        For each of `needed`, a list of recording numbers for each location.
    """
    available = {name: sorted(numbers) for name, numbers in locations.items()}
    named = {
        split: _by_location(split, given[split], available, checked=split in needed)
        for split in SPLITS
        if given[split] is not None
    }
    filled, validates_on_train = [], "val" in named and named["val"] == named.get("train")
    for index, (location, numbers) in enumerate(available.items()):
        own = {split: lists[index] for split, lists in named.items()}
        for first, second in combinations([split for split in own if split in needed], 2):
            shared = sorted(set(own[first]) & set(own[second]))
            if shared and not (validates_on_train and second == "val"):
                raise InputError(
                    f"recording {shared[0]} of {location} is in both data.{first} and data.{second}"
                )
        if used is not None:
            own = _following(numbers, own, {split: used[split][index] for split in SPLITS}, needed)
        filled.append(_fill(numbers, own))
    splits = {split: [own[split] for own in filled] for split in SPLITS}
    if used is not None and len(needed) == 1 and not any(splits[only := needed[0]]):
        seen = [{n for lists in used.values() for n in lists[i]} for i in range(len(available))]
        unseen = [sorted(set(ns) - own) for ns, own in zip(available.values(), seen, strict=True)]
        splits[only] = unseen if any(unseen) else list(available.values())
    for split in sorted(needed, key=lambda split: split == "val"):
        if not any(splits[split]):
            train = splits["train"] if len(available) > 1 else splits["train"][0]
            same = str(train).replace(" ", "")
            hint = (
                ". Leave one for it, or choose the checkpoint on the training recordings with "
                f"'data.train={same}' 'data.val={same}'"
            )
            raise InputError(
                f"no recording is left for data.{split}: "
                f"the other splits take all of {_listed(available)}{hint * (split == 'val')}"
            )
    return {split: splits[split] for split in needed}


def _by_location(
    split: str, given: Any, available: Mapping[str, list[int]], *, checked: bool
) -> list[list[int]]:
    """Turn a split into a list for each location.

    Only splits that are needed are `checked`, since another may be left over from other data.
    """
    given = _padded_as_numbers(given)
    if _is_numbers(given):
        lists = [[n for n in given if n in own] for own in map(set, available.values())]
        unknown = _without(given, lists)
    elif isinstance(given, list) and len(given) == len(available) and all(map(_is_numbers, given)):
        lists, pairs = given, zip(given, available.values(), strict=True)
        unknown = [n for own, numbers in pairs for n in _without(own, [numbers])]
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


def _following(
    available: list[int],
    named: dict[str, list[int]],
    used: Mapping[str, list[int]],
    needed: Sequence[str],
) -> dict[str, list[int]]:
    """One location's `named` splits, and those that follow from a stored run's."""
    free = _without(available, named.values())
    if any(used.values()):
        return {split: sorted(set(free) & set(own)) for split, own in used.items()} | named
    return {needed[0]: free} | named if len(needed) == 1 else named


def _fill(available: list[int], named: Mapping[str, list[int]]) -> dict[str, list[int]]:
    """Share out the recordings of one location that no split names.

    Test takes the highest, a fifth of all. Validation takes the highest fifth of the rest, and
    training all others. Each gets at least one while they last: test, training, validation.
    """
    splits = dict(named)
    free = _without(available, splits.values())
    if "test" not in splits:
        spare = len(free) - len({"train", "val"} - splits.keys())
        count = max(1, min(spare, round(len(available) / 5)))
        splits["test"], free = free[-count:], free[:-count]
    if "val" not in splits:
        spare = len(free) - ("train" not in splits)
        keep = len(free) - max(0, min(spare, max(1, len(free) // 5)))
        splits["val"], free = free[keep:], free[:keep]
    splits.setdefault("train", free)
    return splits


def _without(numbers: list[int], others: Iterable[list[int]]) -> list[int]:
    taken = {n for own in others for n in own}
    return [n for n in numbers if n not in taken]


def _padded_as_numbers(given: Any) -> Any:
    """Turn text such as `016`, which Hydra does not read as a number, into one."""
    if isinstance(given, list):
        return list(map(_padded_as_numbers, given))
    return int(given) if isinstance(given, str) and given.isdecimal() else given


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(type(item) is int for item in value)


def bracketed(numbers: Any) -> str:
    """A list of numbers, or of such lists, with the middle of a long one left out."""
    if not isinstance(numbers, list):
        return str(numbers)
    shown = [*numbers[:3], "...", numbers[-1]] if len(numbers) > _MOST_SHOWN else numbers
    return f"[{', '.join(map(bracketed, shown))}]"


def _listed(available: Mapping[str, list[int]]) -> str:
    return " and ".join(f"{bracketed(numbers)} of {name}" for name, numbers in available.items())
