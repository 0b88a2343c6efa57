"""The versions of a user's own code, as settings that keep runs with different code apart."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from experiments.config.keys import leaves
from experiments.runs.files import StoredRun, read_run
from hrl.errors import InputError

_KEY = re.compile(r"(?:(?:run|init|planner\.from)\.)*code\.(.+)")
_LIBRARIES = ("hrl", "torch", "gymnasium", "numpy", "stable_baselines3")  # nobody's own code
_MODULE = re.compile(r"(\w+)[.:][A-Za-z_]")


def code_settings(run: StoredRun) -> dict[str, str]:
    """Under `code.NAME`: each module's hash, or the version of a package that the run names."""
    header = run.header
    if header.get("code") is None or not header.get("packages"):  # a later run's copy of it
        with suppress(InputError):
            if (stored := read_run(run.folder)).config == run.config:
                header = stored.header | {"code": header.get("code") or stored.header.get("code")}
    texts = (
        str(one)
        for _, value in leaves(run.config)
        for one in (value if isinstance(value, list) else [value])
    )
    named = {found[1].lower() for found in map(_MODULE.match, texts) if found} - {*_LIBRARIES}
    packages = {k.replace("-", "_"): v for k, v in (header.get("packages") or {}).items()}
    versions = {name: packages[name] for name in sorted(named & packages.keys())}
    versions |= {name: digest[:8] for name, digest in (header.get("code") or {}).items()}
    return {f"code.{name}": version for name, version in versions.items()}


def without_shared_code(settings: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Each run's settings, less the modules of which all the runs know just one version.

    Two seeds need not have imported the same modules, as when only one of them drew a report.
    """
    versions = defaultdict(set)
    for own in settings:
        for key, value in own.items():
            if found := _KEY.fullmatch(key):
                versions[found[1]].add(value)

    def is_shared(key: str) -> bool:
        return (found := _KEY.fullmatch(key)) is not None and len(versions[found[1]]) == 1

    return [{key: value for key, value in own.items() if not is_shared(key)} for own in settings]
