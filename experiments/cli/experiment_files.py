"""What an experiment's own files say, which the composed config no longer shows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from omegaconf import OmegaConf

from experiments.cli.choices import PARTS, choices
from hrl.errors import InputError


def layers(experiment: str | None, folders: Sequence[str] = ()) -> Iterator[Any]:
    """Yield the content of an experiment's file and of its bases, in the order of merging.

    Args:
        experiment: its name. One that has no file yields nothing.
        folders: those of `--config-dir`.
    """
    places = [choices("experiment", folder) for folder in (None, *folders)]
    if not (found := [place[experiment] for place in places if experiment in place]):
        return
    content: Any = OmegaConf.create(found[0].read_text("utf-8"))
    names = [one for one in content.get("defaults", []) if isinstance(one, str)]
    for name in dict.fromkeys([*names, "_self_"]):
        yield from [content] if name == "_self_" else layers(name, folders)


def tuned_in(experiment: str) -> Any:
    """What one of our experiments has tuned, for every method."""
    return OmegaConf.merge({}, *(layer.get("tuned", {}) for layer in layers(experiment)))


def check_tuned_comes_first(options: Mapping[str, str | None], folders: Sequence[str]) -> None:
    """Refuse values under `tuned` that would be lost, as their part has been copied by then."""
    copied: dict[str | None, str] = {}  # by the name of its method, each part that has been set
    for layer in layers(options.get("experiment"), folders):
        for key in layer:
            if key in PARTS:
                copied[options[key]] = key
            if key == "tuned" and (late := copied.keys() & set(layer.tuned or ())):
                method = late.pop()
                raise InputError(
                    f"tuned.{method} would have no effect, since the experiment sets "
                    f"{copied[method]} before it. Put `tuned` first, or set those values there too"
                )
