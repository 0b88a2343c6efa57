"""`WhatIf`: the changes to an episode, checked, applied to its recording and put into words."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from experiments.config.schema.root import WhatIfConfig
from hrl.driving.recordings import Recording, edit_recording
from hrl.driving.scoring.playing import Ego
from hrl.errors import InputError, errors_about
from hrl.runtime.checks import check_count

_EXAMPLES = {"force": "{40:2}", "delay": "{12:15}", "speed": "{12:1.5}", "add": "{12:-30}"}


class WhatIf:
    """The changes that `WhatIfConfig` describes. It is false if there are none.

    Attributes:
        force: by tick, the choice to impose.
    """

    def __init__(self, **changes: Any) -> None:
        known = [one.name for one in fields(WhatIfConfig)]
        if unknown := changes.keys() - set(known):
            raise InputError(f"what_if has {', '.join(known)}, and no {min(unknown)}")
        given = WhatIfConfig(**changes)
        self._maps = {name: _numbered(name, getattr(given, name)) for name in _EXAMPLES}
        self.force, self._start = self._maps.pop("force"), given.start
        removed = [] if given.remove is None else given.remove
        self._removed = list(removed) if isinstance(removed, list | tuple | set) else [removed]
        for track_id in self._removed:
            check_count("each of what_if.remove", track_id, least=-(2**63))
        if self._start is not None:
            check_count("what_if.start", self._start, least=0)

    def __bool__(self) -> bool:
        return bool(self.force) or self.changes_traffic

    def __str__(self) -> str:
        words = [f"the policy takes over at tick {self._start}"] * bool(self._start)
        words += [f"vehicle {one} is not there" for one in self._removed]
        words += [f"vehicle {one} comes {_when(n)}" for one, n in self._maps["delay"].items()]
        words += [f"vehicle {one} is {n:g} times as fast" for one, n in self._maps["speed"].items()]
        words += [
            f"a copy of vehicle {one} comes {_when(n)}" for one, n in self._maps["add"].items()
        ]
        words += [f"{choice} is chosen at tick {tick}" for tick, choice in self.force.items()]
        return " and ".join(words)

    @property
    def changes_traffic(self) -> bool:
        return bool(self._start or self._removed or any(self._maps.values()))

    def edited(self, ego: Ego) -> Recording:
        """The recording of an episode's ego, with the changes."""
        recording, track = ego
        if (track_id := int(recording.track_ids[track])) in self._removed:
            raise InputError(f"what_if.remove names vehicle {track_id}, which is the ego")
        skipped = int(recording.driven(track).start - recording.rows(track).start)
        start = {track_id: skipped + self._start} if self._start else {}
        with errors_about("what_if"):
            return edit_recording(recording, start=start, remove=self._removed, **self._maps)


def _numbered(name: str, given: Any) -> dict[int, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(str(k).lstrip("-").isdecimal() for k in given):
        what = "tick" if name == "force" else "track id"
        raise InputError(
            f"what_if.{name} must be by {what}, as in {_EXAMPLES[name]}, got {given!r}"
        )
    return {int(key): value for key, value in given.items()}


def _when(ticks: int) -> str:
    return f"{abs(ticks)} ticks {'earlier' if ticks < 0 else 'later'}"
