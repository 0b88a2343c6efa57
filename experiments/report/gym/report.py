"""`GymReport`: the returns, baselines and rendered episodes of any Gymnasium env."""

import io
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from experiments.report.charts import EXPERT, NEUTRAL, chart, data_uri
from experiments.report.gym.rendering import ForkedRenderer, render_episode
from experiments.report.page import Picture, Section, noting_failure, section_or_note
from experiments.tasks import GymTask
from experiments.tasks.task import Metrics
from hrl.protocols import Array
from hrl.rollouts import Evaluation

_MAX_FRAMES = 80  # of an episode in the player
_THUMBNAIL_PX = (320, 320)
_IN_ROWS = (  # the metrics that are no column of the table
    *("episodes", "expert_return_mean", "random_return_mean"),
    *("random_options_return_mean", "random_options_score"),
)
_MAX_OBS_SIZE = 8  # the player does not print larger observations


def can_draw(task: GymTask) -> bool:
    """Whether the task's env can render RGB images."""
    return "rgb_array" in task.metadata.get("render_modes", ())


class GymReport:
    """The `DomainReport` of a `GymTask`."""

    remark = ""
    legend = "The scene is shown if the env can render images."

    def __init__(self, task: GymTask, test: Evaluation) -> None:
        self._task, self._test = task, test
        self.notes: list[str] = []
        self._renderer = ForkedRenderer()
        self.columns = {key: key.replace("_", " ") for key in test.metrics if key not in _IN_ROWS}
        self.ticks_per_second = float(task.metadata.get("render_fps") or 10)
        self._returns = np.array([row["return"] for row in test.rows])

    def baselines(self) -> dict[str, Metrics]:
        own = self._test.metrics
        scaled = own["normalized_score"] is not None
        rows = {
            name: metrics | {"normalized_score": float(name == "expert") if scaled else None}
            for name, metrics in self._task.baselines.items()
            if metrics["return_mean"] is not None
        }
        if "random_options_score" in own:
            rows["random choice among the options"] = {
                "return_mean": own["random_options_return_mean"],
                "normalized_score": own["random_options_score"],
            }
        return rows

    def sections(self) -> list[Section]:
        return [section_or_note("Returns", self._histograms)]

    def notable(self) -> dict[int, str]:
        order = np.argsort(self._returns, kind="stable").tolist()
        middle = len(order) // 2
        titles: dict[int, str] = {}
        for kind, numbers in (("worst", order[: min(2, middle)]), ("typical", order[middle:][:2])):
            titles |= {n: f"{kind}: episode {n}, return {self._returns[n]:.4g}" for n in numbers}
        return titles

    def player_episode(self, number: int, ticks: int) -> dict[str, Any]:
        episode = self._test.episodes[number].trajectory
        actions = [f"action {_short_text(action)}" for action in episode.acts[:ticks]]
        states = [
            f"observation {_short_text(obs)}\n{action}" if obs.size <= _MAX_OBS_SIZE else action
            for obs, action in zip(episode.obs, [*actions, "the end"], strict=False)
        ]
        every = math.ceil(ticks / _MAX_FRAMES)
        if can_draw(self._task) and not self.notes:  # after one failure, do not try again
            with noting_failure("The picture of the scene", self.notes):
                frames = [_thumbnail(frame) for frame in self.frames(number, every, ticks)]
                return {"states": states, "film": {"every": every, "frames": frames}}
        return {"states": states}

    def player_shared(self) -> dict[str, Any]:
        return {}

    def frames(self, number: int, every: int = 1, ticks: int | None = None) -> Iterator[Array]:
        actions = self._test.episodes[number].decisions.tick_acts[:ticks]
        make_env, seed = self._task.drawing_env, self._task.test_seed(number)
        return self._renderer.frames(partial(render_episode, make_env, actions, every, seed))

    def _histograms(self, title: str) -> Section:
        pictures: list[Picture] = []
        labels: Any = {"xlabel": "return", "ylabel": "episodes"}
        caption = "The lines are the others' means."
        with chart(pictures, "The env's return in the test", caption=caption, **labels) as axes:
            axes.hist(self._returns, 20, label="policy")
            for name, metrics in self.baselines().items():
                colour = EXPERT if name == "expert" else NEUTRAL
                look: Any = {"color": colour, "ls": "--" if "options" in name else "-"}
                axes.axvline(metrics["return_mean"] or 0.0, label=name, **look)
        with chart(pictures, "The episodes' lengths", xlabel="ticks", ylabel="episodes") as axes:
            axes.hist([row["ticks"] for row in self._test.rows], 20)
        return Section(title, pictures=pictures)


def _short_text(values: Array) -> str:
    return np.array2string(np.asarray(values), precision=3, suppress_small=True, threshold=8)


def _thumbnail(frame: Array) -> str:
    image, content = Image.fromarray(frame), io.BytesIO()
    image.thumbnail(_THUMBNAIL_PX)
    image.save(content, "WEBP", quality=70, method=0)
    return data_uri("image/webp", content.getvalue())
