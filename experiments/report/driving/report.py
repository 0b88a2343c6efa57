"""`DrivingReport`: baselines, the comparison with the humans, and maps of the failures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from experiments.report.charts import EXPERT, PALETTE, POLICY, chart
from experiments.report.driving.episodes import episode_charts
from experiments.report.driving.guarantee import breach_of, guarantee_section, human_conduct
from experiments.report.driving.player import conflicts_of, lights_data, scenery_data, traffic_data
from experiments.report.driving.scenery import MAP, draw_scenery, scenery_by_location
from experiments.report.metrics import style_of
from experiments.report.page import Picture, Section, Table, section_or_note, with_interval
from experiments.runs.intervals import Test, estimate
from experiments.tasks import DrivingTask
from experiments.tasks.task import Agent, Metrics
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.driving.rendering import TRAIL_WIDTH_M, Box, Renderer, Scenery
from hrl.driving.scoring.likeness import LIKENESS_METRICS, likeness
from hrl.driving.scoring.metrics import Drive
from hrl.protocols import Array
from hrl.rollouts import Evaluation
from planners import Cruise, Foresight, Idm, ShieldedCruise, VelocityPlanner

FAILURES = {  # the causes for which an episode fails, each with its words on the page
    "at_fault": "at fault",
    "blocking": "blocking another's way",
    "standing": "hit from behind while standing",
    "rear_ended": "hit from behind",
    "spawned_upon": "another entered on top of it",
    "timeout": "out of time",
}
_MARKERS = dict(zip((*FAILURES, "offroad"), "XPs^oDv", strict=True))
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
_WORST, _TYPICAL = 5, 3  # how many episodes of each kind the player shows


class DrivingReport:
    """The `DomainReport` of a `DrivingTask`."""

    remark = (
        f"{LIKENESS_REMARK} RWSE is the root mean square distance from the human after 10 s, where "
        "an ego that ended sooner counts where it ended. Success is the share of episodes in "
        "which no two vehicles overlapped."
    )
    legend = (
        "The ego is blue, and the orange outline is the human whom it replaces. A red vehicle "
        "causes an option to be masked, has broken an assumption, or is the one that was hit."
    )
    ticks_per_second = 1 / TICK_S
    failures = FAILURES
    shown: tuple[str, ...] = (
        *("collision_rate", "at_fault_collision_rate", "blocking_collision_rate", "arrival_rate"),
        *(*LIKENESS_METRICS, "energy_score_10s_m", "rwse_10s_all_m", "speed_error_mps"),
        *("hard_brake_rate", "red_light_rate", "success_rate"),
    )

    def __init__(self, task: DrivingTask, agent: Agent, test: Evaluation) -> None:
        self.columns = {key: style_of(key).title for key in self.shown if key in test.metrics}
        self._is_whole = len(test.rows) == len(test.episodes)
        test = Evaluation(test.metrics, test.rows[: len(test.episodes)], test.episodes)
        self._task, self._agent, self._test = task, agent, test
        self._egos = [episode.info["human"] for episode in test.episodes]
        if "waited_rate" in test.metrics:
            self.columns |= {key: style_of(key).title for key in ("waited_rate", "wait_mean_s")}
        self._is_smooth = bool(getattr(task.observation_space, "motion", ()))
        self._played_locations: set[str] = set()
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

    def notable(self) -> dict[int, str]:
        """The worst episodes are failures of each cause in turn, and the typical ones arrivals.

        Arrivals are ranked by how far the ego's mean speed is from its human's. Those in the middle
        are typical, and the farthest fill up the worst if there are too few failures.
        """
        rows = self._test.rows
        speed_errors = [
            abs(row["mean_speed_mps"] - (row["human_mean_speed_mps"] or 0.0)) for row in rows
        ]
        arrived = [n for n in np.argsort(speed_errors).tolist() if rows[n]["outcome"] == "arrived"]
        by_cause = [[n for n, row in enumerate(rows) if _cause(row) == c] for c in self.failures]
        failed = [cause[turn] for turn in range(_WORST) for cause in by_cause if turn < len(cause)]
        typical = arrived[max(0, (len(arrived) - _TYPICAL) // 2) :][:_TYPICAL]
        worst = [n for n in [*failed, *reversed(arrived)] if n not in typical][:_WORST]
        return {
            n: f"{kind}: episode {n}, vehicle {rows[n]['track_id']} of recording "
            f"{rows[n]['recording']}, {self.failures.get(_cause(rows[n]), 'arrived')}"
            for kind, numbers in (("worst", worst), ("typical", typical))
            for n in numbers
        }

    def player_episode(self, number: int, ticks: int) -> dict[str, Any]:
        recording, track = self._egos[number]
        self._played_locations.add(recording.location)
        episode = self._test.episodes[number]
        snapshots = self._snapshots(number)
        data = traffic_data(snapshots, recording, track, episode.decisions, ticks, self._explain)
        data["traffic"]["hit"] = self._test.rows[number]["other_track_id"]
        data["traffic"]["lights"] = lights_data(recording, episode.info["first_frame"], ticks)
        data["breach"] = breach_of(self._test.rows[number])
        return data

    def player_shared(self) -> dict[str, Any]:
        return {
            "sceneries": {n: scenery_data(self._sceneries[n]) for n in self._played_locations},
            "outline": Box(0, 0, 0, 1, 1).corners().tolist(),
            "trailWidth": TRAIL_WIDTH_M,
        }

    def frames(self, number: int, every: int = 1) -> Iterator[Array]:
        (recording, _), episode = self._egos[number], self._test.episodes[number]
        renderer = Renderer(Scenery.of(recording))
        for tick, snapshot in enumerate(self._snapshots(number)):
            if tick % every == 0 or tick == episode.statistics["ticks"]:
                present = snapshot.vehicles[0, : snapshot.counts[0]]
                yield renderer.scene(recording, present, tick, episode.info["first_frame"] + tick)

    def _snapshots(self, number: int) -> Iterator[TrafficSnapshot]:
        return self._task.snapshots(self._test.episodes[number])

    def _explain(self, snapshot: TrafficSnapshot, mask: Array) -> dict[str, Any]:
        return {"conflicts": conflicts_of(self._agent.planner, snapshot, mask)}

    @cached_property
    def _speeds(self) -> list[Array]:
        """The ego's in each episode, `(ticks + 1,)` m/s."""
        return [one.info["drive"].speed for one in self._test.episodes]

    @cached_property
    def _sceneries(self) -> dict[str, Scenery]:
        return scenery_by_location(self._task)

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
        first_of_kind = {text.partition(":")[0]: n for n, text in reversed(self.notable().items())}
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
        counts = Counter(map(_cause, rows))
        if counts["arrived"] == len(rows):
            return Section(title, "Every ego arrived.")
        tally = {"all collisions": sum(row["outcome"] == "collision" for row in rows)}
        tally |= {words: counts[key] for key, words in self.failures.items()}
        lines = [(words, count, count / len(rows)) for words, count in tally.items()]
        pictures: list[Picture] = []
        failed = Counter(row["location"] for row in rows if _cause(row) != "arrived")
        for location, _ in failed.most_common(_MOST_MAPS):
            here = [row for row in rows if row["location"] == location]
            with chart(pictures, f"Where they ended, in {location}", **MAP) as axes:
                draw_scenery(axes, self._sceneries[location])
                for key, words in self.failures.items():
                    if ends := [(r["end_x_m"], r["end_y_m"]) for r in here if _cause(r) == key]:
                        look: Any = {"c": _COLOURS[key], "mec": "white", "ms": 8, "label": words}
                        axes.plot(*np.transpose(ends), _MARKERS[key], **look)
        table = Table(("cause", "episodes", "share"), lines)
        return Section(title, tables=[table], pictures=pictures)


def _cause(row: Mapping[str, Any]) -> str:
    """Why an episode ended: its collision's cause, or else its outcome."""
    return row["cause"] or row["outcome"]


def histogram(axes: Any, values: Array, bins: Array, name: str, colour: str) -> None:
    shares = np.histogram(values, bins)[0] / max(len(values), 1)
    axes.stairs(shares, bins, fill=True, color=colour, alpha=0.45, label=name)
