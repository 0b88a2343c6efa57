"""The options of the config groups. The first comment of an option's file describes it."""

import re
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

CONFIG_PACKAGE = "hrl.conf"
PARTS = ("env", "data", "planner", "policy", "learner", "discriminator")  # all but `experiment`

_FIRST_COMMENT = re.compile(r"(?:# *@package.*\n)?(?:# *(.*))?")


def choices(group: str, folder: str | None = None) -> dict[str, Traversable]:
    """The files of a group by their options' names: ours, or those in a user's `folder`."""
    place = (files(CONFIG_PACKAGE) if folder is None else Path(folder)) / group
    names = sorted(file.name for file in place.iterdir()) if place.is_dir() else []
    return {name.removesuffix(".yaml"): place / name for name in names if name.endswith(".yaml")}


def described_choices(group: str, own_folder: str | None) -> str:
    """A group's part of the help: a line for each option, with a user's own from `--config-dir`."""
    root = files(CONFIG_PACKAGE).joinpath("config.yaml").read_text("utf-8")
    default = re.findall(rf"- {group}: (\w+)", root)[0]
    lines = [f"{group}=  (by default {default})"]
    for name, file in (choices(group, own_folder) | choices(group)).items():
        comment = _FIRST_COMMENT.findall(file.read_bytes().decode(errors="replace"))[0]
        lines.append(f"  {name:<21} {comment}".rstrip())
    return "\n".join(lines)
