"""`DrivingReport`: baselines, the comparison with the humans, and maps of the failures."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from experiments.report.charts import EXPERT, PALETTE, POLICY, chart
from experiments.report.driving.episodes import episode_charts
from experiments.report.driving.guarantee import guarantee_section, human_conduct
from experiments.report.driving.player import LEGEND, traffic_scene
from experiments.report.driving.scenery import MAP, draw_scenery, scenery_by_location
from experiments.report.failures import CAUSES, cause_of, lead_up_table, notable, replay_hint
from experiments.report.metrics import style_of
from experiments.report.page import Picture, Section, Table, section_or_note, with_interval
from experiments.runs.intervals import Test, estimate
from experiments.tasks import DrivingTask
from experiments.tasks.task import Agent, Metrics
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.driving.rendering import Renderer, Scenery
from hrl.driving.scoring.likeness import LIKENESS_METRICS, likeness
from hrl.driving.scoring.metrics import Drive
from hrl.protocols import Array
from hrl.rollouts import Evaluation
from planners import Cruise, Foresight, Idm, ShieldedCruise, VelocityPlanner

_MARKERS = dict(zip(CAUSES, "XPs^oDv", strict=True))
_COLOURS = dict(zip(_MARKERS, (PALETTE[index] for index in (3, 5, 0, 1, 2, 4, 6)), strict=True))
LIKENESS_REMARK = (
    "A collision is at fault if the ego was moving and no other cause applies, and blocking if it "
    "had stopped in another's way. Told apart is how often a classifier tells 3 s of the driver's "
    "speeds from a human's: 0.5 is chance, and it needs 50 episodes. W1 is the Wasserstein "
    "distance from the humans' values. With samples=K, the energy score says how far the sampled "
    "episodes are from the human after 10 s, and allows for their spread. The scripted drivers "
    "have the default planner, without any rules of yours."
)
# Of speed: the order of the difference, the chart's title and axis, and the range that is shown.
_DIFFERENCES = ((1, "Acceleration", "acceleration, m/s²", 3), (2, "Jerk", "jerk, m/s³", 3))
_FINE_BIN = 0.1
_MOST_LOCATIONS, _MOST_MAPS = 16, 6  # each scenario is a location of its own
_FAN = 8  # sampled episodes in a chart


class DrivingReport:
    """The `DomainReport` of a `DrivingTask`."""

    remark = (
        f"{LIKENESS_REMARK} RWSE is the root mean square distance from the human after 10 s, where "
        "an ego that ended sooner counts where it ended. Success is the share of episodes in "
        "which no two vehicles overlapped."
    )
    legend = LEGEND
    ticks_per_second = 1 / TICK_S
    failures: tuple[str, ...] = tuple(key for key in CAUSES if key != "offroad")
    shown: tuple[str, ...] = (
        *("collision_rate", "at_fault_collision_rate", "blocking_collision_rate", "arrival_rate"),
        *(*LIKENESS_METRICS, "energy_score_10s_m", "rwse_10s_all_m", "speed_error_mps"),
        *("hard_brake_rate", "red_light_rate", "success_rate"),
    )

    def __init__(self, task: DrivingTask, agent: Agent, test: Evaluation) -> None:
        self.columns = {key: style_of(key).title for key in self.shown if key in test.metrics}
        self._is_whole, self._all_rows = len(test.rows) == len(test.episodes), test.rows
        test = Evaluation(test.metrics, test.rows[: len(test.episodes)], test.episodes)
        self._task, self._agent, self._test = task, agent, test
        self._egos = [episode.info["human"] for episode in test.episodes]
        if "waited_rate" in test.metrics:
            self.columns |= {key: style_of(key).title for key in ("waited_rate", "wait_mean_s")}
        self._is_smooth = bool(getattr(task.observation_space, "motion", ()))
        self.played = notable(test.rows)
        self.notes: list[str] = []

    def baselines(self) -> dict[str, Metrics]:
        agents = ({} if self._is_whole else {"this policy, first window": self._agent}) | {
            "human": Agent("expert"),
            **self._scripted(),
        }
        return {name: self._task.test_fixed_rule(agent) for name, agent in agents.items()}

    def _scripted(self) -> dict[str, Agent]:
        planner = VelocityPlanner(smooth=self._is_smooth, foresight=Foresight())
        return {
            "shielded cruise": Agent.of_rule(ShieldedCruise(planner)),
            "cruise": Agent(Cruise()),
            "IDM": Agent(Idm()),
        }

    def sections(self) -> list[Section]:
        planner = self._agent.planner
        is_guaranteed = isinstance(planner, VelocityPlanner) and planner.guarantee is not None
        has_several = 1 < len({row["location"] for row in self._test.rows}) <= _MOST_LOCATIONS
        return [
            *([section_or_note("Locations", self._locations)] if has_several else []),
            section_or_note("Comparison with the humans", self._comparison_with_humans),
            section_or_note("Two episodes", self._two_episodes),
            section_or_note("Failures", self._failures),
            *([section_or_note("The guarantee", self._guarantee)] if is_guaranteed else []),
        ]

    def scene(self, number: int, ticks: int) -> dict[str, Any]:
        episode, row = self._test.episodes[number], self._test.rows[number]
        return traffic_scene(episode, self._snapshots(number), self._agent.planner, row, ticks)

    def frames(self, number: int, every: int = 1) -> Iterator[Array]:
        (recording, _), episode = self._egos[number], self._test.episodes[number]
        renderer = Renderer(Scenery.of(recording))
        for tick, snapshot in enumerate(self._snapshots(number)):
            if tick % every == 0 or tick == episode.statistics["ticks"]:
                present = snapshot.vehicles[0, : snapshot.counts[0]]
                yield renderer.scene(recording, present, tick, episode.info["first_frame"] + tick)

    def _snapshots(self, number: int) -> Iterator[TrafficSnapshot]:
        return self._task.snapshots(self._test.episodes[number])

    @cached_property
    def _speeds(self) -> list[Array]:
        """The ego's in each episode, `(ticks + 1,)` m/s."""
        return [one.info["drive"].speed for one in self._test.episodes]

    @cached_property
    def _sceneries(self) -> dict[str, Scenery]:
        return scenery_by_location(self._egos)

    def _locations(self, title: str) -> Section:
        columns = {
            key: title
            for key, title in self.columns.items()
            if not key.startswith(("wait", "lateral")) and not key.endswith("jsd")
        }
        rows = []
        for location, episodes in pd.DataFrame(self._test.rows).groupby("location"):
            humans = [Drive.recorded(*self._egos[n]).speed for n in episodes.index]
            own = episodes.assign(**likeness([self._speeds[n] for n in episodes.index], humans))
            found = {key: estimate(key, Test(own, {})) for key in columns}
            cells = {key: one and with_interval(*one) for key, one in found.items()}
            rows.append((location, len(episodes), *cells.values()))
        table = Table(("location", "episodes", *columns.values()), rows)
        return Section(title, "This policy's figures at each location.", tables=[table])

    def _comparison_with_humans(self, title: str) -> Section:
        humans = [Drive.recorded(*ego).speed for ego in self._egos]
        egos = self._speeds
        sides = {"humans": (humans, EXPERT), "policy": (egos, POLICY)}
        pictures: list[Picture] = []
        with chart(pictures, "Speed", xlabel="speed, m/s", ylabel="share of ticks") as axes:
            bins = np.arange(0, max(one.max() for one in humans + egos) + 1, 0.5)
            for name, (speeds, colour) in sides.items():
                histogram(axes, np.concatenate(speeds), bins, name, colour)
        caption = "The outermost bars include all values beyond them."
        for order, heading, unit, edge in _DIFFERENCES:
            labels: Any = {"xlabel": unit, "ylabel": "share of ticks"}
            with chart(pictures, heading, caption=caption, **labels) as axes:
                # Bins as wide as the options' steps would hide that a policy takes only those.
                bins = np.arange(-edge - _FINE_BIN / 2, edge + _FINE_BIN, _FINE_BIN)
                for name, (speeds, colour) in sides.items():
                    values = np.concatenate([np.diff(one, order) for one in speeds]) / TICK_S**order
                    histogram(axes, values.clip(-edge, edge), bins, name, colour)
        caption = "On the line, the policy is as fast as the human."
        labels = {"xlabel": "human, m/s", "ylabel": "policy, m/s"}
        with chart(pictures, "Mean speed in each episode", caption=caption, **labels) as axes:
            axes.axline((0, 0), slope=1, color=EXPERT, lw=1)
            means = ([one.mean() for one in side] for side in (humans, egos))
            axes.plot(*means, ".", alpha=0.6, rasterized=True)
        return Section(title, pictures=pictures)

    def _two_episodes(self, title: str) -> Section:
        first_of_kind = {text.partition(":")[0]: n for n, text in reversed(self.played.items())}
        if "failure" in first_of_kind:
            first_of_kind.pop("furthest from its human", None)
        fans = self._task.sampled_speeds(self._agent, list(first_of_kind.values()), _FAN)
        pictures = []
        for (kind, number), samples in zip(first_of_kind.items(), fans, strict=True):
            name, human = f"Episode {number} ({kind})", Drive.recorded(*self._egos[number]).speed
            pictures += episode_charts(name, self._speeds[number], human, samples)
        text = "The thick lines are the test's episode and the human whom the ego replaces."
        if any(fans):
            text += f" The thin ones are {_FAN} more episodes, with sampled options."
        return Section(title, text, pictures=pictures)

    def _guarantee(self, title: str) -> Section:
        planner = self._agent.planner
        assert isinstance(planner, VelocityPlanner)
        return guarantee_section(title, self._test.rows, human_conduct(self._task, planner))

    def _failures(self, title: str) -> Section:
        rows = self._test.rows
        counts = Counter(map(cause_of, rows))
        if not any(row["led_by"] for row in self._all_rows):
            return Section(title, "Every ego arrived.")
        tally = {"all collisions": sum(row["outcome"] == "collision" for row in rows)}
        tally |= {CAUSES[key]: counts[key] for key in self.failures}
        lines = [(words, count, count / len(rows)) for words, count in tally.items()]
        pictures: list[Picture] = []
        failed = Counter(row["location"] for row in rows if row["led_by"])
        for location, _ in failed.most_common(_MOST_MAPS):
            here = [row for row in rows if row["location"] == location]
            with chart(pictures, f"Where they ended, in {location}", **MAP) as axes:
                draw_scenery(axes, self._sceneries[location])
                for key, words in CAUSES.items():
                    if ends := [(r["end_x_m"], r["end_y_m"]) for r in here if cause_of(r) == key]:
                        look: Any = {"c": _COLOURS[key], "mec": "white", "ms": 8, "label": words}
                        axes.plot(*np.transpose(ends), _MARKERS[key], **look)
        tables = [lead_up_table(self._all_rows, self.played)]
        tables.append(Table(("cause", "episodes", "share"), lines))
        return Section(title, replay_hint(self._all_rows), tables=tables, pictures=pictures)


def histogram(axes: Any, values: Array, bins: Array, name: str, colour: str) -> None:
    shares = np.histogram(values, bins)[0] / max(len(values), 1)
    axes.stairs(shares, bins, fill=True, color=colour, alpha=0.45, label=name)
