"""A MkDocs hook that turns each line `!keys ...` into a table of config keys.

The values come from composing the config, and the descriptions from the docstrings of the
schemas, of the settings that they are made from, and of the classes that `_target_` names.
"""

import json
import re
from dataclasses import is_dataclass

import hydra
from omegaconf import OmegaConf

from experiments.cli.compose import compose, register_schemas
from experiments.config.keys import is_under
from hrl.settings.arguments import descriptions
from hrl.sibling_packages import resolve_name


def on_page_markdown(markdown, **_):
    return re.sub(r"(?m)^!keys ?(.*)$", lambda line: table(line[1].split()), markdown)


def table(words):
    """The keys below each word, a group's option or a key. With no words, the top-level keys.

    A word such as `-planner.shield` leaves out the keys below that one.
    """
    left_out = [word[1:] for word in words if word.startswith("-")]
    words = [word for word in words if not word.startswith("-")]
    register_schemas("COMMAND")
    with hydra.initialize_config_module("hrl.conf", version_base="1.3"):
        config = compose([word for word in words if "=" in word])[0]
    parents = [word.partition("=")[0] for word in words]
    found = [row for parent in parents for row in rows(config[parent], f"{parent}.")]
    found = found or [row for row in rows(config, "") if "." not in row[0]]
    found = [row for row in found if not is_under(row[0], left_out)]
    lines = [f"| `{key}` | {value} | {meaning} |" for key, value, meaning in found]
    return "\n".join(["| key | value | meaning |", "| --- | --- | --- |", *lines])


def rows(node, prefix):
    meanings = meanings_of(node)
    for key, value in OmegaConf.to_container(node).items():
        if isinstance(value, dict) and is_dataclass(OmegaConf.get_type(node, key)):
            yield from rows(node[key], f"{prefix}{key}.")
        elif key != "_target_":
            shown = "" if key == "out" else f"`{json.dumps(value)}`".replace('"', "")
            yield prefix + key, shown, " ".join(meanings[key].split())


def meanings_of(node):
    schema = OmegaConf.get_type(node)
    target = [resolve_name(node._target_)] if "_target_" in node else []
    own = {name: key.meaning for name, key in getattr(schema, "keys", {}).items() if key.meaning}
    return descriptions(*target, *getattr(schema, "settings", [schema])) | own
