"""The words of a command line as Hydra's overrides, with paths and names kept as text."""

import re
import shlex
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from experiments.cli.choices import PARTS
from experiments.config.keys import PATHS, is_under
from hrl.errors import InputError

_TEXT_KEYS = (
    *PATHS,
    *("runs", "against", "imitation_python", "name", "table.versus"),
    *("env.save_frames", "discriminator.net", "hydra.sweep.dir"),
)
_PATH_KEYWORDS = {"against": "true", "vec_normalize": "false"}  # values that are no paths
_WITHOUT = {"planner": ", such as planner=flat", "discriminator": ", such as discriminator=none"}
# Text in quotes, or else as group 1 a whole item of a list or a sweep that could pass for a number.
_PLAIN_ITEM = re.compile(
    r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|(?<![^\[,])\s*([\w.+-]+)\s*(?![^\],])"""
)


def is_override(word: str) -> bool:
    return word.startswith("~") or ("=" in word and not word.startswith("-"))


def check_overrides(overrides: Sequence[str]) -> None:
    """Refuse overrides that cannot be parsed, or that Hydra would take and should not."""
    for one in OverridesParser.create().parse_overrides(list(overrides)):
        key, value = one.key_or_group, one.value()
        if is_under(key, ["tuned"]):
            raise InputError(
                f"{key}: `tuned` is for an experiment's file. On the command line, name the "
                "group, as in learner.n_epochs=7 for tuned.ppo.n_epochs"
            )
        is_choice = one.is_sweep_override() or isinstance(value, str | dict)
        if not is_choice and (key in PARTS or (key == "experiment" and not one.is_delete())):
            raise InputError(
                f"{one.input_line} must name one option. Leave it out for the default, or give "
                f"one of those that --help lists{_WITHOUT.get(key, '')}"
            )


def quoted(override: str) -> str:
    """Quote the paths in an override. Hydra reads 2024_02 as a number, and refuses some letters."""
    key, _, value = override.partition("=")
    if key == "episodes" and re.match(r"(?!null$|[\['\"]).*[A-Za-z]", value):  # a condition
        return f"{key}={quoted_text(value)}"
    if (name := key.lstrip("+")) not in _TEXT_KEYS:
        return override

    def as_text(item: re.Match[str]) -> str:
        keywords = ("null", _PATH_KEYWORDS.get(name))
        return item[0] if not item[1] or item[1].lower() in keywords else quoted_text(item[1])

    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        return override if value.startswith(("[", "'", '"')) else f"{key}={quoted_text(value)}"
    is_no_path = "${" in value or value.startswith(("range(", "{"))
    return override if is_no_path else f"{key}={_PLAIN_ITEM.sub(as_text, value)}"


def quoted_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quoting_hint(override: str) -> str | None:
    """Say how to write a list that Hydra cannot parse. None if `override` gives no list."""
    key, _, value = override.partition("=")
    if not value.startswith("["):
        return None
    if not value.endswith("]"):
        return (
            "its list is not closed. If it has a space, the shell has split it there: put the "
            f'whole in single quotes and each item in double ones, as in \'{key}=["a b","c"]\''
        )
    items = (item.strip().strip("'\"") for item in value[1:-1].split(","))
    listed = ",".join(QuotedString(item, Quote.double).with_quotes() for item in items)
    return f"put each item of the list in quotes: {shlex.quote(f'{key}=[{listed}]')}"
