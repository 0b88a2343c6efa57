"""Which recordings train, validate and test."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from hrl.errors import InputError

SPLITS = ("train", "val", "test")


def fill_splits(
    available: Iterable[int], given: Mapping[str, Sequence[int] | None], needed: Sequence[str]
) -> dict[str, list[int]]:
    """Check the `needed` splits, and fill the unset ones from the recordings that no split names.

    Of those, test takes the highest number, validation the highest fifth of the rest (at least
    one), and training all others. If none is left to validate on, the training ones serve.
    """
    available = sorted(available)
    splits = {name: list(numbers) for name in SPLITS if (numbers := given[name]) is not None}
    checked = {name: numbers for name, numbers in splits.items() if name in needed}
    for name, numbers in checked.items():
        if not numbers:
            raise InputError(f"data.{name} is empty; name a recording, or leave it unset")
        if unknown := [number for number in numbers if number not in available]:
            raise InputError(f"data.{name} names {unknown}, but the recordings are {available}")
        if len(set(numbers)) < len(numbers):
            raise InputError(f"data.{name} names a recording twice: {numbers}")
    for first, second in combinations(checked, 2):
        if shared := sorted(set(splits[first]) & set(splits[second])):
            raise InputError(f"recording {shared[0]} is in both data.{first} and data.{second}")

    free = [n for n in available if not any(n in numbers for numbers in splits.values())]
    if "test" not in splits:
        splits["test"], free = free[-1:], free[:-1]
    if "val" not in splits:
        spare = len(free) - ("train" not in splits)
        keep = len(free) - max(0, min(spare, max(1, len(free) // 5)))
        splits["val"], free = free[keep:], free[:keep]
    splits.setdefault("train", free)
    splits["val"] = splits["val"] or splits["train"]
    for name in needed:
        if not splits[name]:
            raise InputError(
                f"no recording is left for data.{name}: the other splits take all of {available}"
            )
    return {name: splits[name] for name in needed}
