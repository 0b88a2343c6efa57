"""`DrivingTask`: one vehicle among recorded traffic, from disk or from the synthetic roundabout."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from experiments.config.plain import from_plain
from experiments.config.schema.envs import DataConfig
from experiments.console import say
from experiments.runs.files import DataFile, StoredRun, read_run
from experiments.runs.safe_writing import atomic_file
from experiments.tasks.data.locations import Source, find_locations
from experiments.tasks.data.selection import choose_recordings, seen_before, split_warnings
from experiments.tasks.data.splits import fill_splits
from experiments.tasks.data.windows import Windows
from experiments.tasks.task import Agent, Metrics, evenly
from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.learned_traffic import TrafficDriver
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.envs.traffic import Traffic
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.driving.perception.observations import Observer
from hrl.driving.recordings import Recording, synthetic_roundabout
from hrl.driving.scoring.evaluator import Measure, check_samples, drawing, evaluate, player_of
from hrl.driving.scoring.explanations import Ticks, replay
from hrl.driving.scoring.likeness import SAMPLED_METRICS
from hrl.driving.scoring.metrics import METRICS
from hrl.driving.scoring.playing import AllTogether, Ego, EgoByEgo, drive_egos
from hrl.driving.scoring.public import record_egos
from hrl.driving.scoring.red_lights import LIGHT_METRICS
from hrl.errors import InputError, errors_about
from hrl.multiagent import JointEnv
from hrl.networks.threads import thread_count
from hrl.protocols import Array, BatchedEnv, Policy
from hrl.rollouts import Episode, Evaluation
from hrl.runtime.checks import check_choice, check_count, check_positive, check_range
from hrl.settings.driving import REPLAYS, DrivingSettings
from hrl.transitions import Trajectory
from planners import Cruise

_UNDEFINED_PENALTY = 1000.0  # larger than any metric, in its unit
_WINDOWS_TOLD_EVERY = 10
_AUDITED_SCENES = 512


class DrivingTask:
    """The `Task` of driving. An episode puts the agent in the place of one recorded vehicle.

    Args:
        data: the config group `data`, as plain data: see `DataConfig`.
        num_envs: scenes that are simulated at once in training.
        select: the weights of the validation metrics in a checkpoint's score.
        observer: makes the observations.
        start_jitter_ticks: as in `DrivingSettings`. Only the training env gets it.
        forecast: `route` or `heading`.
        max_ticks: as in `DrivingSettings`.
        samples: episodes to sample for each ego in validation and test, as in `evaluate_driving`.
        seed: seeds those samples.
        trust: whether the run of `traffic` may name code from outside this project.
        **env_settings: further arguments of `hrl.driving.DrivingBatch`.

    Attributes:
        windows: the recordings of each split that is prepared.
    """

    has_expert = True
    warnings: Sequence[str] = ()
    _measures: Sequence[Measure] = ()
    _batch: type[DrivingBatch] = DrivingBatch  # the env with one ego in each scene
    _env_id, _synthesize = "hrl/Driving-v0", staticmethod(synthetic_roundabout)

    def __init__(
        self,
        data: Mapping[str, Any],
        *,
        num_envs: int,
        select: Mapping[str, float],
        observer: Observer,
        start_jitter_ticks: int,
        forecast: str,
        max_ticks: int = DrivingSettings.max_ticks,
        samples: int | None = None,
        seed: int = 0,
        trust: bool = False,
        **env_settings: Any,
    ) -> None:
        check_count("num_envs", num_envs)
        check_samples(samples)
        self.metrics = (*METRICS, *(name for measure in self._measures for name in measure.names))
        for name, weight in select.items():
            check_choice("a key of select", name, (*self.metrics, *SAMPLED_METRICS, *LIGHT_METRICS))
            check_range(f"select.{name}", weight)
            if name in SAMPLED_METRICS and samples is None:
                raise InputError(f"select.{name} needs sampled episodes, such as samples=8")
        if "told_apart" in select:
            raise InputError("select.told_apart: it is the judge, so nothing may be chosen by it")
        self.observer, self._trust = observer, trust
        self._sampling = {"samples": samples, "seed": seed}
        self.observation_space: gym.Space[Any] = observer.space
        self.action_space: gym.Space[Any] = self._batch._control_class.action_space()
        self._data, self.max_ticks = from_plain(DataConfig, data, "data"), max_ticks
        self._num_envs, self._select, self._jitter = num_envs, select, start_jitter_ticks
        self._settings: dict[str, Any] = env_settings
        self._settings |= {"observer": observer, "forecast": forecast, "max_ticks": max_ticks}
        check_positive("data.window_km", self._data.window_km)
        check_count("data.window_rounds", self._data.window_rounds)
        self.windows: dict[str, Windows] = {}
        self._files: dict[str, list[DataFile]] = {}

    def prepare(self, splits: Sequence[str], run: StoredRun | None = None) -> dict[str, Any]:
        self._check_humans(splits)
        self._chosen = chosen = choose_recordings(self._data, splits, run, self._synthesize)
        seeds = {"train": self._sampling["seed"], "val": 0, "test": None}
        for split, sources in chosen.sources.items():
            self.windows[split] = Windows(sources, self._data.window_km, seeds[split])
            self._files[split] = list(dict.fromkeys(f for source in sources for f in source.files))
        traffic = self._load_traffic()
        self._batch(self.recordings(splits[0]), **self._settings)  # checks the settings
        vehicles = {s: len(self.egos(s)) for s in splits if len(self.windows[s]) == 1}
        self.warnings = []
        self._warn(split_warnings(chosen, self._data, vehicles, run))
        if isinstance(traffic, str) and traffic not in REPLAYS:
            self.warn_of_seen_tests(read_run(Path(traffic)))
        return chosen.settled

    def _load_traffic(self) -> object:
        """Put the driver in the place of a run that `traffic` names. Return what was there."""
        if (traffic := self._settings.get("traffic", REPLAYS[0])) in REPLAYS:
            return traffic
        if self._tested_env()[0] is not self._batch:
            raise InputError("env.traffic=RUN is for an env with one ego: driving or steering")
        with errors_about("env"):
            self._settings["traffic"] = TrafficDriver.of(traffic, self._trust)
        return traffic

    def _check_humans(self, splits: Sequence[str]) -> None:
        """Random trips on a map are only for learned traffic to drive."""
        is_filled = self._data.path is None and self._data.map is not None
        if is_filled and ("train" in splits or self._tested_env()[0] is not Traffic):
            raise InputError(
                "data.map without data.path fills that map with random trips, which have no "
                "humans; that is for hrl evaluate with a run of experiment=traffic"
            )

    def warn_of_seen_tests(self, run: StoredRun) -> None:
        """Add to `warnings` if the weights of `run` have learned from the prepared test split."""
        if "test" in self._chosen.numbers:
            self._warn(seen_before(run, self._data, self._chosen))

    def files(self) -> dict[str, list[DataFile]]:
        return self._files

    def training_env(self) -> BatchedEnv | JointEnv:
        settings: dict[str, Any] = self._settings | {"start_jitter_ticks": self._jitter}
        return self._batch(self.recordings("train"), self._num_envs, **settings)

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        if "recordings" not in settings:
            if "test" not in self.windows:
                self.prepare(["test"])
            settings["recordings"] = self.recordings("test")
        return gym.make(self._env_id, **(self._settings | settings))

    def drawing_env(self, **settings: Any) -> gym.Env[Any, Any]:
        return self.make_env(render_mode="rgb_array", **settings)

    def expert(self) -> Agent:
        return Agent("expert")

    @classmethod
    def probes(cls) -> dict[str, Policy]:
        return {
            "stopping": _constant_acceleration(-2.0),
            "creeping at 0.5 m/s": Cruise(0.5),
            "cruising blindly": Cruise(),
            "speeding up": _constant_acceleration(2.0),
        }

    def audit_ground(self, split: str, most: int) -> tuple[BatchedEnv, int, int, int]:
        env = self._batch(self.recordings(split), min(most, _AUDITED_SCENES), **self._settings)
        return env, most, self.max_ticks, 0

    def episodes(self, agent: Agent, split: str, *, most: int) -> list[Episode]:
        egos = evenly(range(len(self.egos(split))), most)
        return drive_egos(
            self.recordings(split),
            egos,
            batch=self._batch,
            **agent._asdict(),
            **self._settings,
        )

    def record(self, agent: Agent, *, every_window: bool = False) -> list[Trajectory]:
        """Of scenarios, only the window that is held is recorded, unless `every_window` is."""
        train, settings = self.windows["train"], agent._asdict() | self._settings
        windows = chain([train.held], train.others() if every_window else ())
        return [one for own in windows for one in record_egos(self._batch, own, **settings)]

    def validate(self, agent: Agent) -> Metrics:
        return self._evaluate(self.recordings("val"), agent, **self._sampling).metrics

    def score(self, metrics: Metrics) -> float:
        return selection_score(metrics, self._select)

    def test(
        self,
        agent: Agent,
        out: Path | None = None,
        watch: Callable[[Sequence[Episode]], None] | None = None,
    ) -> Evaluation:
        """`watch` is given the episodes of each window of scenarios in turn."""
        more = self._sampling | {"later": self._later_tests(), "watch": watch}
        if out is None:
            return self._evaluate(self.recordings("test"), agent, **more)
        with atomic_file(out / "trajectories.parquet") as file:
            return self._evaluate(self.recordings("test"), agent, trajectories=file, **more)

    def _later_tests(self) -> Iterator[list[Recording]]:
        test = self.windows["test"]
        for done, recordings in enumerate(test.others(), 1):
            if done % _WINDOWS_TOLD_EVERY == 1:
                say(f"Tested {test.scenarios_in(done):,} of {test.scenarios:,} scenarios")
            yield recordings

    def test_fixed_rule(self, agent: Agent) -> Metrics:
        """The test metrics of an agent that draws nothing, for which two samples are enough."""
        samples = self._sampling["samples"] and 2
        return self._evaluate(self.recordings("test"), agent, samples=samples).metrics

    def recordings(self, split: str) -> list[Recording]:
        """Return the recordings of a prepared split. Of scenarios, that is the window in memory."""
        return self.windows[split].held

    def egos(self, split: str) -> list[Ego]:
        """List the recording and the track of each episode of a split."""
        return self._batch._control_class.egos(self.recordings(split))

    def tested_egos(self, recording: Recording) -> list[Ego]:
        """List the vehicles of a recording that the test's env can drive."""
        return self._tested_env()[0]._control_class.egos([recording])

    def snapshots(self, episode: Episode) -> Iterator[TrafficSnapshot]:
        """Replay a test episode from its start to its end, with the ego in slot 0."""
        human = episode.info["human"]
        return self.player(human[0], Agent("expert"), [human]).snapshots(episode)

    def tested_recording(self, location: str, number: int) -> Recording:
        """Load one recording of the test split, and no other. It needs no `prepare`."""
        for place, numbers in self._test_numbers:
            if number in numbers and (found := place[number].load()).location == location:
                return found
        raise InputError(f"the data has no recording {number} of {location} any longer")

    @cached_property
    def _test_numbers(self) -> list[tuple[dict[int, Source], Sequence[int]]]:
        locations = find_locations(self._data, self._synthesize, tell=lambda _: None)
        numbers = fill_splits(locations, self._data.splits, ["test"], None)["test"]
        return list(zip(locations.values(), numbers, strict=True))

    def player(
        self, recording: Recording, agent: Agent, egos: Sequence[Ego]
    ) -> EgoByEgo | AllTogether:
        """What plays single episodes as the test does. `egos` are those that drive together."""
        self._load_traffic()
        env_class, settings = self._tested_env()
        settings = settings | {"redecide_forced": agent.redecide_forced}
        return player_of(env_class, [recording], agent.planner, egos, **settings)

    def sampled_speeds(self, agent: Agent, egos: Sequence[int], count: int) -> list[list[Array]]:
        """For some egos of the test, the speeds of so many episodes with drawn choices each.

        There are none if the agent draws nothing.
        """
        if (policy := drawing(agent.policy, self._sampling["seed"] or 0)) is agent.policy:
            return [[] for _ in egos]
        recordings, drawn = self.recordings("test"), agent._replace(policy=policy)._asdict()
        repeated = np.repeat(egos, count).tolist()
        episodes = iter(
            drive_egos(recordings, repeated, batch=self._batch, **drawn, **self._settings)
        )
        return [[next(episodes).trajectory.obs[:, 0] for _ in range(count)] for _ in egos]

    def replay_humans(self, egos: Sequence[int]) -> tuple[list[Episode], Ticks]:
        """The episodes of some humans of the test split, among the others as they were recorded."""
        recordings = self.recordings("test")
        settings: dict[str, Any] = self._settings | {"traffic": "replay"}
        episodes = drive_egos(recordings, egos, "expert", **settings)
        return episodes, replay(recordings, egos, episodes, **settings)

    def _warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self.warnings:
                self.warnings = [*self.warnings, warning]
                say(f"Warning: {warning}")

    def _evaluate(self, recordings: Sequence[Recording], agent: Agent, **more: Any) -> Evaluation:
        env_class, settings = self._tested_env()
        more |= agent._asdict() | settings | {"threads": thread_count()}
        return evaluate(env_class, self._measures, recordings, **more)

    def _tested_env(self) -> tuple[type[DrivingBase], dict[str, Any]]:
        return self._batch, self._settings


def selection_score(metrics: Metrics, weights: Mapping[str, float]) -> float:
    """The weighted sum of validation metrics. The checkpoint with the highest is kept.

    An undefined metric, such as the RWSE of a driver who always crashes within 10 s, counts as
    worse than any that is defined.
    """
    pairs = ((weight, metrics.get(name)) for name, weight in weights.items())
    return sum(-abs(w) * _UNDEFINED_PENALTY if value is None else w * value for w, value in pairs)


def _constant_acceleration(accel_mps2: float) -> Policy:
    """A flat policy. Its braking ends at a standstill, as the humans' does."""
    return lambda seen: np.maximum(accel_mps2, -seen.obs[:, :1] / TICK_S)
