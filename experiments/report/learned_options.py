"""The section of a report that shows which options were found, and how they have changed."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from experiments.report.charts import PALETTE, chart
from experiments.report.page import Picture, Section, Table
from experiments.tasks.cuts import Cuts
from hrl.protocols import Array
from hrl.spaces import action_names
from planners.learned import Segments, Vocabulary

_MOST_TICKS, _MOST_ENTRIES = 120, 3  # of the episode and of an action that are drawn
_MOST_POINTS = 40  # of a curve that are not averaged
_LEAST_RUNNING = 0.1  # a profile ends where so small a share of its stretches still runs


def found_options(
    cuts: Cuts, names: Sequence[str], space: gym.Space[Any], options: Any, title: str
) -> Section:
    """Each option's use and profile, and one episode cut into options.

    Args:
        cuts: the episodes.
        names: the planner's names of its options.
        space: the env's actions.
        options: the learned options.
        title: the section's.
    """
    names = [
        one if one.partition(",")[0] in (f"skill {k}", f"stretch {k}") else f"{k}: {one}"
        for k, one in enumerate(names)
    ]
    stretches: dict[int, list[Array]] = {number: [] for number in range(len(names))}
    for episode, segments in zip(cuts.trajectories, cuts.found, strict=True):
        for start, option, ticks in zip(*segments, strict=True):
            stretches[option].append(episode.acts[start : start + ticks].reshape(ticks, -1))
    all_ticks, rows = sum(map(len, cuts.trajectories)), []
    for number, own in stretches.items():
        ticks = sum(map(len, own))
        mean = ticks / len(own) if own else None
        rows.append((names[number], len(own), ticks / all_ticks, mean))
    table = Table(("option", "times begun", "share of ticks", "mean ticks"), rows)
    used = {names[k]: _padded(own) for k, own in stretches.items() if own}
    whose = f"the {cuts.whose} did while each option ran"
    # Lane options combine each stretch with several aims, and so outnumber them.
    if isinstance(options, Vocabulary) and len(names) <= len(options.sequences) + 1:
        played = [one.reshape(1, len(one), -1).astype(float) for one in options.sequences]
        used, whose = dict(zip(names, played, strict=False)), "each option does"
    pictures: list[Picture] = []
    _draw_episode(pictures, cuts, space)
    if isinstance(space, gym.spaces.Discrete):
        _draw_choices(pictures, f"What {whose}", used, space)
    else:
        entries = next(iter(used.values())).shape[2]
        for entry in range(min(entries, _MOST_ENTRIES)):
            part = f": entry {entry} of the action" * (entries > 1)
            _draw_means(pictures, f"What {whose}{part}", used, entry)
    text = f"{len(cuts.found):,} of the {cuts.whose}'s test episodes were cut into these options."
    return Section(title, text, tables=[table], pictures=pictures)


def option_learning(
    log: pd.DataFrame, names: Sequence[str], collapses: Sequence[str], title: str
) -> Section:
    """Each option's use and length over the rounds of a training's `log`."""
    pictures: list[Picture] = []
    smoothed = 1 + len(log) // _MOST_POINTS
    for key, heading, ylabel in (
        ("share", "How much each option runs", "share of ticks"),
        ("ticks", "How long each option lasts", "mean ticks"),
    ):
        columns = {name: log.get(f"options/{key}_{k}") for k, name in enumerate(names)}
        if logged := {name: one for name, one in columns.items() if one is not None}:
            with chart(pictures, heading, xlabel="round", ylabel=ylabel) as axes:
                for name, values in logged.items():
                    axes.plot(values.rolling(smoothed, 1, center=True).mean(), lw=1.2, label=name)
                axes.set_ylim(0, None)
    text = "" if collapses else "In the test, the options have not collapsed."
    return Section(title, text, pictures=pictures, notes=collapses)


def _padded(stretches: list[Array]) -> Array:
    """`(stretches, ticks, entries)`, with NaN after each one's end."""
    ticks = int(np.quantile(list(map(len, stretches)), 1 - _LEAST_RUNNING, method="higher"))
    padded = np.full((len(stretches), ticks, stretches[0].shape[1]), np.nan)
    for row, stretch in zip(padded, stretches, strict=True):
        row[: len(stretch)] = stretch[:ticks]
    return padded


def _profile_chart(pictures: list[Picture], title: str, caption: str, options: int) -> Any:
    labels = {"xlabel": "tick of the option", "ylabel": "option", "caption": caption}
    return chart(pictures, title, wide=True, height=1.4 + 0.22 * options, **labels)  # type: ignore[arg-type]


def _label_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(False)


def _draw_choices(pictures: list[Picture], title: str, used: dict[str, Array], space: Any) -> None:
    caption = "Each bar shows which actions were taken at that tick. It narrows as stretches end."
    with _profile_chart(pictures, title, caption, len(used)) as axes:
        keys, names = {}, action_names(space)
        for row, padded in enumerate(used.values()):
            left = np.arange(padded.shape[1]) + 0.55
            for action in np.unique(padded[~np.isnan(padded)]).astype(int):
                shares = 0.9 * (padded[..., 0] == action).mean(axis=0)
                axes.barh(row, shares, 0.8, left, color=_colour(action))
                left = left + shares
                keys[action] = Patch(color=_colour(action), label=names[action])
        _label_rows(axes, list(used))
        axes.invert_yaxis()
        axes.figure.legend(handles=[keys[key] for key in sorted(keys)], loc="outside right center")


def _draw_means(pictures: list[Picture], title: str, used: dict[str, Array], entry: int) -> None:
    means = np.full((len(used), max(one.shape[1] for one in used.values())), np.nan)
    for row, padded in zip(means, used.values(), strict=True):
        row[: padded.shape[1]] = np.nanmean(padded[..., entry], axis=0)
    most, caption = np.nanmax(abs(means)), "The mean action at each tick, in the env's units."
    with _profile_chart(pictures, title, caption, len(used)) as axes:
        places = np.arange(means.shape[1]) + 1, np.arange(len(used))
        cells = axes.pcolormesh(*places, means, cmap="coolwarm", vmin=-most, vmax=most)
        _label_rows(axes, list(used))
        axes.invert_yaxis()
        axes.figure.colorbar(cells, label="action")


def _draw_episode(pictures: list[Picture], cuts: Cuts, space: gym.Space[Any]) -> None:
    number = np.argsort(list(map(len, cuts.trajectories)), kind="stable")[len(cuts.found) * 3 // 4]
    acts = cuts.trajectories[number].acts[:_MOST_TICKS]
    title = f"One of the {cuts.whose}'s episodes, cut into options"
    caption = f"At most {_MOST_TICKS} ticks are shown. The upper band has the options' numbers."
    caption += " The band below it has the expert's true skills." * bool(cuts.known)
    with chart(pictures, title, xlabel="tick", ylabel="action", caption=caption, wide=True) as axes:
        entries = acts.reshape(len(acts), -1).T[:_MOST_ENTRIES]
        for entry, values in enumerate(entries):
            label = f"entry {entry}" if len(entries) > 1 else None
            colour = PALETTE[entry] if label else "black"
            axes.stairs(values, baseline=None, lw=1.5, color=colour, label=label, zorder=3)
        if isinstance(space, gym.spaces.Discrete):
            taken = np.unique(acts)
            axes.set_yticks(taken, [action_names(space)[one] for one in taken])
        low, high = axes.get_ylim()
        axes.set(xlim=(0, len(acts)), ylim=(low, high + 0.35 * (high - low)))
        axes.grid(False)
        _draw_band(axes, cuts.found[number], 0.89, len(acts))
        for start in cuts.found[number].start:
            axes.axvline(start, color="#c8ccd0", lw=0.6, zorder=0)
        if cuts.known:
            _draw_band(axes, cuts.known[number], 0.76, len(acts), cuts.skills)


def _draw_band(
    axes: Axes, segments: Segments, height: float, end: int, names: Sequence[str] = ()
) -> None:
    for start, option, ticks in zip(*segments, strict=True):
        if start < end:
            stop, colour = min(start + ticks, end), "#d9dcdf" if names else _colour(option, 1)
            axes.axvspan(start, stop, height, height + 0.11, facecolor=colour, edgecolor="white")
            text = names[option] if names else str(option)
            if len(text) <= 110 * (stop - start) / end:  # it fits
                place: Any = {
                    "ha": "center",
                    "va": "center",
                    "transform": axes.get_xaxis_transform(),
                }
                axes.text((start + stop) / 2, height + 0.05, text, fontsize=7, **place)


def _colour(number: int, is_pale: int = 0) -> Any:
    return mpl.colormaps["tab20"]((2 * number + (is_pale or number // 10)) % 20)
