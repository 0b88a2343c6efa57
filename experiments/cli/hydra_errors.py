"""Turning the errors of Hydra, OmegaConf and YAML into messages that say what to do."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.cli.choices import CONFIG_PACKAGE, PARTS, choices
from experiments.cli.overrides import quoting_hint
from experiments.config.keys import ABSENT, get
from hrl.errors import InputError
from hrl.runtime.checks import import_extra

BELOW_NULL = (
    "an override sets a key below one that is null. planner.foresight needs planner=foresight, and "
    "planner.guarantee needs planner=guaranteed, guaranteed_vocabulary or guaranteed_latent"
)
COMPOSING_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError)
_UNKNOWN_KEY = re.compile(r"Could not override '((\w+)\.[\w.]+)'")
_KEY_OF_ANOTHER = re.compile(r"In '(\S+)': ConfigKeyError .* full_key: ((\w+)\.[\w.]+)")
_UNKNOWN_OPTION = re.compile(rf"Could not (find|load) '({'|'.join(['experiment', *PARTS])})/")
_REMOVAL = re.compile(r"Error merging override ~([\w.]+).* does not support deletion")
_CLASS_BELOW_NULL = re.compile(r"Could not override '([\w.]+\.\w+)\._target_'")
_OTHER_TASK = "For another task, start from its experiment, such as experiment=gym or atari"


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Turn the errors of composing a config into `InputError`s."""
    try:
        yield
    except OverrideParseException as error:
        advice = quoting_hint(error.override) or "expected key=value"
        raise InputError(f"cannot parse the override {error.override!r}; {advice}") from None
    except COMPOSING_ERRORS as error:
        raise InputError(_with_advice(_without_internals(error))) from None
    except UnicodeDecodeError as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not any(frame.filename.endswith("_config_source.py") for frame in frames):
            raise
        raise InputError(f"a config file is not in UTF-8; save it in that: {error}") from None
    except (AssertionError, AttributeError) as error:
        if Path(traceback.extract_tb(error.__traceback__)[-1].filename).parent.name != "omegaconf":
            raise
        raise InputError(BELOW_NULL) from None


def _without_internals(error: BaseException) -> str:
    """Shorten Hydra's message and its cause to one line."""
    lines = f"{error}\n{error.__cause__ or ''}".split("Config search path")[0].splitlines()
    noise = ("To append to", "object_type=", "reference_type=", "See https://")
    kept = [line.strip() for line in lines if not line.strip().startswith(noise)]
    return " ".join(dict.fromkeys(line for line in kept if line))


def _with_advice(message: str) -> str:
    for extra in ("joblib", "submitit"):
        if f"hydra/launcher/{extra}" in message:
            import_extra(f"hydra_plugins.hydra_{extra}_launcher", extra)
    if "Key 'experiment' not in" in message:
        return (
            "the experiment's file must have `# @package _global_` as its very first line, "
            "with no `---` and no byte order mark before it"
        )
    if found := _REMOVAL.match(message):
        return f"{found[1]} cannot be removed. If it is a part, {found[1]}=null turns it off"
    if found := _CLASS_BELOW_NULL.match(message):
        return (
            f"{found[1]} names no class yet. Give one as '{found[1]}={{_target_:my_file.MyClass}}'"
        )
    if (found := _UNKNOWN_KEY.match(message)) and (options := _options_with(*found.groups())):
        return f"the chosen {found[2]} has no key {found[1]}. These have it: {', '.join(options)}"
    if (found := _KEY_OF_ANOTHER.match(message)) and (options := _options_with(found[2], found[3])):
        return (
            f"{found[1].replace('/', '=', 1)} sets {found[2]}, which the chosen {found[3]} lacks. "
            f"These have it: {', '.join(options)}" + f". {_OTHER_TASK}" * (found[3] == "env")
        )
    if _UNKNOWN_OPTION.search(message):
        return f"{message}. The changelog lists the options that have been renamed"
    return message


def _options_with(key: str, group: str) -> list[str]:
    """Those options of a group that have this dotted key."""
    GlobalHydra.instance().clear()
    with hydra.initialize_config_module(CONFIG_PACKAGE, version_base="1.3"):
        options = [f"{group}={name}" for name in choices(group)]
        alone = {one: hydra.compose(overrides=[f"+{one}"]) for one in options}
    plain = {one: OmegaConf.to_container(alone[one]) for one in options}
    return [one for one in options if get(plain[one], key, ABSENT) is not ABSENT]
