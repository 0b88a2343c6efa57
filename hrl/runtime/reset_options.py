"""`refuse_options`, for the `reset` of an env that has no options."""

from typing import Any

from hrl.errors import InputError


def refuse_options(env: str, options: Any) -> None:
    """Raise an `InputError` that names `env`, unless `options` is None or empty."""
    if options is not None and options != {}:
        raise InputError(
            f"{env} has no reset options, got {options!r:.80}; its settings are arguments of "
            "its constructor"
        )
