"""`GymReport`: the returns, baselines and rendered episodes of any Gymnasium env."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.report.charts import EXPERT, NEUTRAL, chart
from experiments.report.failures import lead_up_table, notable, replay_hint
from experiments.report.gym.player import LEGEND, Films
from experiments.report.page import Picture, Section, section_or_note
from experiments.tasks import GymTask
from experiments.tasks.task import Metrics
from hrl.protocols import Array
from hrl.rollouts import Evaluation

_IN_ROWS = (  # the metrics that are no column of the table
    *("episodes", "expert_return_mean", "random_return_mean"),
    *("random_options_return_mean", "random_options_score"),
)


class GymReport:
    """The `DomainReport` of a `GymTask`."""

    remark = ""
    legend = LEGEND

    def __init__(self, task: GymTask, test: Evaluation) -> None:
        self._task, self._test = task, test
        self._films = Films(task.drawing_env, task.metadata)
        self.notes, self.ticks_per_second = self._films.notes, self._films.ticks_per_second
        self.played = notable(test.rows)
        self.columns = {key: key.replace("_", " ") for key in test.metrics if key not in _IN_ROWS}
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
        rows, sections = self._test.rows, [section_or_note("Returns", self._histograms)]
        if any(row["led_by"] for row in rows):
            table = lead_up_table(rows, self.played)
            sections.append(Section("Failures", replay_hint(rows), tables=[table]))
        return sections

    def scene(self, number: int, ticks: int) -> dict[str, Any]:
        return self._films.scene(self._test.episodes[number], self._task.test_seed(number), ticks)

    def frames(self, number: int, every: int = 1) -> Iterator[Array]:
        actions = self._test.episodes[number].decisions.tick_acts
        return self._films.frames(actions, self._task.test_seed(number), every)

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
