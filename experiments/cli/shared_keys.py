"""Refusing a key of a sweep or a search once, and only if none of its jobs would read it."""

from collections.abc import Iterator, Sequence

from experiments.cli.compose import compose, read_command_line, resolve
from experiments.cli.hydra_errors import COMPOSING_ERRORS
from experiments.cli.search_space import examples, is_numeric, key_of, parse
from experiments.config.command_line import remember
from experiments.config.schema import parse_config
from experiments.config.unread import without_effect
from hrl.errors import InputError

_LEFT_TO_THE_JOB = (InputError, *COMPOSING_ERRORS)


def check_shared_keys(command: str, words: Sequence[str]) -> None:
    """Refuse a key that has no effect, for one and the same reason, whatever the sweeps choose.

    Args:
        command: what the jobs run.
        words: the overrides, of which some are sweeps.
    """
    try:
        jobs = (_complaints(command, job) for job in _jobs(words))
        complaints = next(jobs)
        while complaints and (other := next(jobs, None)) is not None:
            complaints = [one for one in complaints if one in other]
    except _LEFT_TO_THE_JOB:
        return
    if complaints:
        raise InputError(complaints[0][1])


def may_swap_parts(words: Sequence[str]) -> bool:
    """Whether the jobs may differ in their components, which a sweep over numbers cannot do."""
    try:
        return not all(is_numeric(word) for word in words if parse(word).is_sweep_override())
    except _LEFT_TO_THE_JOB:
        return True


def _jobs(words: Sequence[str]) -> Iterator[list[str]]:
    """The overrides of a first job, and of each that differs from it in one sweep."""
    choices = [examples(word) if parse(word).is_sweep_override() else [word] for word in words]
    yield (first := [values[0] for values in choices])
    for at, values in enumerate(choices):
        for word in values[1:] if key_of(values[0]) != "seed" else ():
            yield [*first[:at], word, *first[at + 1 :]]


def _complaints(command: str, words: list[str]) -> list[tuple[str, str]]:
    composed, state = compose(words)
    remember(config := parse_config(resolve(composed)), read_command_line(state, []))
    return list(without_effect(command, config))
