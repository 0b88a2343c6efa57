"""A test's failures, grouped by what led to them, and the choice of episodes for the player.

It all works on the rows of `episodes.csv`.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, zip_longest
from typing import Any

from experiments.report.page import Link, Links, Table

Row = Mapping[str, Any]

CAUSES = {  # for which a driving episode fails, each with its words on the page
    "at_fault": "at fault",
    "blocking": "blocking another's way",
    "standing": "hit from behind while standing",
    "rear_ended": "hit from behind",
    "spawned_upon": "another entered on top of it",
    "timeout": "out of time",
    "offroad": "off the road",
}
LEAD_UPS = {  # the values of `led_by`
    "bad_start": "the ego had entered less than 2 s before",
    "just_appeared": "the other vehicle had just appeared",
    "had_stopped": "the ego had stood for a second or more",
    "forced_fallback": "nothing was feasible, so the fallback was forced",
    "aborted_plan": "the shield had aborted a plan",
    "own_choice": "the policy's own choices, which no shield stopped",
    "held_by_shield": "the ego stood while options were masked",
    "stood_by_choice": "the ego stood, though it was free to go",
    "too_slow": "it was still under way when time ran out",
}
_MOST_LISTED = 40  # episodes of a group
_FAILED_TICKS = 8000  # the player holds failures until they have so many in all
_FURTHEST, _TYPICAL = 3, 3


def cause_of(row: Row) -> str:
    """Why a driving episode ended: its collision's cause, or else its outcome."""
    return row["cause"] or row["outcome"]


def title_of(row: Row) -> str:
    """An episode's number, and what there is to know of it at a glance."""
    scene = f", vehicle {row['track_id']} of recording {row['recording']}" if _drives(row) else ""
    return f"episode {row['episode']}{scene}, {ending_of(row)}"


def ending_of(row: Row) -> str:
    """How an episode went, in a few words."""
    if _drives(row):
        return CAUSES.get(cause_of(row), "arrived")
    return f"return {row['return']:.4g}"


def notable(rows: Sequence[Row], most_failures: int | None = None) -> dict[int, str]:
    """By number, the titles of failures of each group in turn, and of worst and typical episodes.

    In driving, the worst are the arrivals that are furthest from their humans.
    """
    is_driving, by_turn = _drives(rows[0]), zip_longest(*_groups(rows).values())
    failed = [row for turn in by_turn for row in turn if row is not None]
    before = accumulate((row["ticks"] for row in failed), initial=0)
    failed = [row for row, ticks in zip(failed, before, strict=False) if ticks < _FAILED_TICKS]
    kinds = {"failure": failed[: most_failures or (None if is_driving else 3)]}
    if is_driving:
        arrived = [row for row in rows if not row["led_by"]]
        ranked, count = sorted(arrived, key=lambda row: -(row["human_gap_m"] or 0.0)), _TYPICAL
        if ranked and ranked[0]["human_gap_m"] is not None:
            kinds["furthest from its human"] = ranked[: min(_FURTHEST, len(ranked) // 2)]
    else:
        ranked, count = sorted(rows, key=lambda row: row["return"]), 2
        kinds["worst"] = [] if failed else ranked[: min(count, len(ranked) // 2)]
    kinds["typical"] = ranked[len(ranked) // 2 :][:count]
    titles: dict[int, str] = {}
    for kind, chosen in kinds.items():
        for row in chosen:
            titles.setdefault(row["episode"], f"{kind}: {title_of(row)}")
    return titles


def lead_up_table(rows: Sequence[Row], played: Collection[int]) -> Table:
    """A line for each value of `led_by`, with links to those of its episodes that are `played`."""
    lines = []
    for key, group in _groups(rows).items():
        links = [
            Link(str(n := row["episode"]), f"episode-{n}" if n in played else None, title_of(row))
            for row in group[:_MOST_LISTED]
        ]
        more = [Link(f"and {len(group) - len(links):,} more")] * (len(group) > len(links))
        lines.append((LEAD_UPS[key], key, Links(links + more), len(group)))
    return Table(("what led to it", "led_by", "episodes", "count"), lines, 3)


def replay_hint(rows: Sequence[Row]) -> str:
    """How to see the failures that a report's player does not hold."""
    largest = next(iter(_groups(rows)))
    return (
        "A blue number opens that episode in the player, shortly before its end. For the others, "
        f'run hrl replay run=THIS_FOLDER episodes="led_by == {largest}", or give their numbers.'
    )


def _groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The failures by `led_by`, the largest group first. Those at fault come first in each."""
    groups: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row.get("cause") != "at_fault"):
        if row.get("led_by"):
            groups.setdefault(row["led_by"], []).append(row)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def _drives(row: Row) -> bool:
    return "human_gap_m" in row
