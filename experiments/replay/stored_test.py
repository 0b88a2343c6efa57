"""`load_test` and `StoredTest`: the episodes of a run's test, to look into and to change."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.config.allowed import Permit
from experiments.config.keys import get
from experiments.config.schema import parse_config
from experiments.evaluation.agents import chosen_agent, judges_of, network_agent
from experiments.evaluation.decision_log import DECISIONS
from experiments.experiment import Experiment
from experiments.loading import Run
from experiments.replay.retaking import AsStored, Diverged, Retaking, Seats
from experiments.replay.selection import select_episodes
from experiments.replay.stages import Row, Stage, Take, is_same_course, stage_of
from experiments.replay.what_if import WhatIf
from experiments.report.failures import ending_of, notable, title_of
from experiments.report.page import Link, Links, Section, Table, folder_name, write_page
from experiments.report.player import Entry, Judges, player_data, view_of
from experiments.runs.files import read_run
from experiments.runs.trust import open_config
from hrl.errors import InputError, MaskedOptionError, errors_about
from hrl.protocols import Array
from hrl.rollouts import Episode

_MOST_MATCHES = 20  # of a condition, which a page plays
_KEPT_TAKES = 4
_SAME_ENV = ("env.id", "env.game")
_SURROUNDINGS = ("env._target_", "env.traffic", "env.controlled_share", "env.kwargs", "env.sticky")
_PLACES = ("end_x_m", "end_y_m")


class Played(NamedTuple):
    """An episode that has been played again.

    Attributes:
        episode: its decisions and its last info.
        row: its columns of `episodes.csv`. After a change, only those that one episode alone tells.
    """

    episode: Episode
    row: dict[str, Any]


class _Shown(NamedTuple):
    row: dict[str, Any]
    view: dict[str, Any]


class StoredTest:
    """The test of a run or of an evaluation, as `load_test` returns it.

    Args:
        folder: the run's folder.
        trust: as for `load_run`.
        moved: new values for its `data.path` or `data.map`.

    Attributes:
        episodes: `episodes.csv`, as a pandas table.
    """

    def __init__(self, folder: Path, trust: bool, moved: Mapping[str, Any]) -> None:
        self._folder, self._stored, self._trust, self._moved = (
            folder,
            read_run(folder),
            trust,
            moved,
        )
        if not (folder / "episodes.csv").is_file():
            raise InputError(
                f"the run {folder} has no test yet; hrl evaluate run={folder} makes one"
            )
        if not (self._stored.config["decisions"] and (folder / DECISIONS).is_file()):
            raise InputError(
                f"the test of {folder} has kept no {DECISIONS}; test it again with hrl evaluate "
                f"run={self._stored.config['run'] or folder} out=NEW, and replay that"
            )
        self.episodes: pd.DataFrame = self._read(folder / "episodes.csv", _read_episodes)
        cells = self.episodes.astype(object).where(self.episodes.notna(), None)
        self._rows: list[dict[str, Any]] = cells.to_dict("records")
        self._takes: dict[tuple[Any, ...], Take] = {}

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """`decisions.parquet`, as a pandas table."""
        return self._read(self._folder / DECISIONS, pd.read_parquet)

    def select(self, episodes: int | Sequence[int] | str) -> list[int]:
        """Give the numbers of some episodes.

        Args:
            episodes: a number, some numbers, or a condition on the columns of `episodes.csv`, such
                as `"outcome == collision and ticks > 50"`.
        """
        return select_episodes(self.episodes, episodes)

    def play(self, episode: int, **what_if: Any) -> Played:
        """Play an episode as it went, or with a change.

        Args:
            episode: its number.
            **what_if: `force`, and in driving `start`, `delay`, `speed`, `remove` and `add`, as in
                the settings `what_if` of `hrl replay`.

        Raises:
            InputError: if a change is impossible, or the episode does not go as it did in the test.
        """
        row, changes = self._rows[self.select([episode])[0]], WhatIf(**what_if)
        take = self._changed(row, changes)[0] if changes else self._as_tested(row)
        key = self._stage.key(row)
        return Played(take.episodes[key], take.rows[key] if changes else dict(row))

    def write_page(
        self,
        file: str | Path,
        episodes: int | Sequence[int] | str | None = None,
        *,
        against: "StoredTest | str | Path | None" = None,
        **what_if: Any,
    ) -> list[list[dict[str, Any]]]:
        """Write a page with the player, as `hrl replay` does.

        Args:
            file: the HTML file to write.
            episodes: as for `select`; by default those that the report plays. Of a condition's
                episodes, the first 20 are played.
            against: another test or its folder, whose policy is shown on the same scenes.
            **what_if: as for `play`. The changed episode is shown beside the one of the test, or
                beside the other policy's with the same change.

        Returns:
            For each episode, the `row` of each of its sides.
        """
        changes, notes = WhatIf(**what_if), list[str]()
        titles = notable(self._rows) if episodes is None else {}
        numbers = list(titles) or self.select(episodes)  # type: ignore[arg-type]
        if isinstance(episodes, str) and len(numbers) > _MOST_MATCHES:
            notes.append(
                f"{len(numbers):,} episodes meet the condition, and these are the first "
                f"{_MOST_MATCHES}. For the next, add: and episode > {numbers[_MOST_MATCHES - 1]}"
            )
            numbers = numbers[:_MOST_MATCHES]
        rows, asked = [self._rows[number] for number in numbers], f" if {changes}" * bool(changes)
        name = folder_name(self._folder)
        if isinstance(against, str | Path):
            with errors_about("against"):
                against = load_test(against, trust=self._trust)
        if against is not None:
            settings = self._stored.config, against._stored.config
            notes += [
                f"The runs differ in {key}, so each has its own surroundings from the same start."
                for key in _SURROUNDINGS
                if get(settings[0], key) != get(settings[1], key)
            ]
            sides = [(name + asked, self._shown(rows, changes))]
            with errors_about("against"):
                sides += [
                    (folder_name(against._folder) + asked, against._beside(self, rows, changes))
                ]
        else:
            sides = [("as tested", self._shown(rows, WhatIf()))]
            sides += [(asked.strip(), self._shown(rows, changes))] if changes else []
        entries, lines = [], []
        for place, (number, row) in enumerate(zip(numbers, rows, strict=True)):
            shown = [(label, own[place]) for label, own in sides]
            endings = [f"{ending_of(one.row)} after {one.row['ticks']} ticks" for _, one in shown]
            for (label, one), ending in zip(shown, endings, strict=True):
                one.view["label"] = f"{label}: {ending} {one.view['label']}".strip()
            title = titles.get(number, title_of(row))
            entries.append(Entry(number, title, [one.view for _, one in shown]))
            lines.append([Links([Link(title, f"episode-{number}")]), *endings])
        stage = self._stage
        player = player_data(entries, stage.ticks_per_second)
        table = Table(["", *(label for label, _ in sides)], lines, 1 + len(sides))
        sections = [Section("Episodes", stage.legend, player=player, notes=notes + stage.notes)]
        sections.append(Section("Endings", tables=[table]))
        write_page(
            Path(file), f"Replay of {name}", f"{len(numbers)} of its test's episodes", sections
        )
        return [[own[place].row for _, own in sides] for place in range(len(rows))]

    def _shown(self, rows: Sequence[Row], changes: WhatIf) -> list[_Shown]:
        if changes:
            return [self._view_of_change(row, *self._changed(row, changes)) for row in rows]
        shown, stage = {}, self._stage
        for group in dict.fromkeys(map(self._group, rows)):
            own = {stage.key(row): row for row in rows if self._group(row) == group}
            take = self._as_tested(next(iter(own.values())))
            for key, scene in take.scenes(own).items():
                view = view_of(take.episodes[key].decisions, scene, self._judges)
                shown[own[key]["episode"]] = _Shown(dict(own[key]), view)
        return [shown[row["episode"]] for row in rows]

    def _beside(self, host: "StoredTest", rows: Sequence[Row], changes: WhatIf) -> list[_Shown]:
        """This agent on the scenes of another's episodes, and as tested where it has been."""
        stage, settings = self._stage, (host._stored.config, self._stored.config)
        envs = [[get(one, key) for key in _SAME_ENV] for one in settings]
        if type(stage) is not type(host._stage) or envs[0] != envs[1]:
            raise InputError(f"{self._folder} was tested in another env, so no scene is the same")
        own = {tuple(row[name] for name in stage.identity): row for row in self._rows}
        same = [own.get(tuple(row[name] for name in stage.identity)) for row in rows]
        same = [one if one and stage.has_scene_of(host._stage, one) else None for one in same]
        tested = iter(self._shown([row for row in same if row], changes))
        return [
            next(tested) if one else self._view_of_change(row, *self._changed(row, changes, host))
            for row, one in zip(rows, same, strict=True)
        ]

    def _view_of_change(self, row: Row, take: Take, imposed: list[int]) -> _Shown:
        key = self._stage.key(row)
        scene = take.scenes({key: take.rows[key]})[key]
        view = view_of(take.episodes[key].decisions, scene, self._judges)
        return _Shown(take.rows[key], view | {"imposed": imposed})

    def _as_tested(self, row: Row) -> Take:
        """Play the stored choices, and check that all goes as it did. The latest are kept."""
        if (group := self._group(row)) in self._takes:
            return self._takes[group]
        cast, stage = self._cast(row), self._stage
        stored = {stage.key(one): self._decisions_of(one["episode"]) for one in cast}
        choices = {
            key: own["option"] if own["choice"][0] is None else own["choice"]
            for key, own in stored.items()
        }
        try:
            take = stage.play(cast, partial(AsStored, choices), WhatIf())
            if not all(self._went_as_stored(take, one, stored[stage.key(one)]) for one in cast):
                raise Diverged
        except (Diverged, MaskedOptionError):
            raise InputError(
                f"episode {row['episode']} does not go as it did in the test. Either the env is "
                "not fixed by its seed and its actions, or the data, the code or the weights have "
                "changed since; hrl evaluate makes a new test"
            ) from None
        self._takes = dict([*self._takes.items(), (group, take)][-_KEPT_TAKES:])
        return take

    def _went_as_stored(self, take: Take, row: Row, stored: Mapping[str, Array]) -> bool:
        key = self._stage.key(row)
        if key not in take.episodes or not is_same_course(take.episodes[key], stored):
            return False
        if any(abs(take.rows[key][name] - row[name]) > 1e-6 for name in _PLACES if name in row):
            return False
        own = take.episodes[key].decisions
        chances = self._judges.chances([own], own)
        chosen = None if chances is None else chances[np.arange(len(own)), stored["option"]]
        return chosen is None or np.allclose(chosen, stored["probability"], atol=1e-3)

    def _changed(
        self, row: Row, changes: WhatIf, host: "StoredTest | None" = None
    ) -> tuple[Take, list[int]]:
        """The take, and the ticks at which choices were imposed. The `row` may be a `host`'s."""
        before = {} if host else {k: e.decisions for k, e in self._as_tested(row).episodes.items()}
        key, made = self._stage.key(row), list[Retaking]()
        samples = not self._experiment.config.deterministic

        def casting(seats: Seats) -> Retaking:
            made.append(Retaking(before, self._judges, samples, key, changes.force, seats))
            return made[0]

        cast = [row] if host else self._cast(row)
        with errors_about(f"episode {row['episode']}"):
            take = self._stage.play(cast, casting, changes, host._stage if host else None)
            made[0].check_all_imposed(take.rows[key]["ticks"])
        return take, made[0].imposed

    def _group(self, row: Row) -> tuple[Any, ...]:
        return tuple(row[name] for name in self._stage.together)

    def _cast(self, row: Row) -> list[Row]:
        """An episode, and after it those that were played with it."""
        group = self._group(row)
        return [row, *(one for one in self._rows if one is not row and self._group(one) == group)]

    def _decisions_of(self, number: int) -> dict[str, Array]:
        own = self.decisions.iloc[
            slice(*self.decisions["episode"].searchsorted([number, number + 1]))
        ]
        if own.empty:
            raise InputError(f"{self._folder / DECISIONS} is damaged: it lacks episode {number}")
        return {str(name): column.to_numpy() for name, column in own.items()}

    @cached_property
    def _experiment(self) -> Experiment:
        stored, config = self._stored, parse_config(open_config(self._stored))
        if config.model is not None and not self._trust:
            raise InputError(
                f"{self._folder} has tested the file {config.model}, and loading that can run "
                "code; give trust=true if you trust it"
            )
        vars(config.data).update(self._moved)
        config.device, config.trust = "cpu", self._trust
        permit = Permit(f"the run {self._folder}", trust=self._trust)
        return Experiment(config, None if stored.is_evaluation else stored, permit)

    @cached_property
    def _parts(self) -> tuple[Stage, Judges]:
        experiment = self._experiment
        if self._stored.is_evaluation:
            agent, run = chosen_agent(experiment)
        else:
            run = Run(experiment, "best")
            agent = network_agent(run.policy, experiment)
        assert agent is not None
        models = (run.policy, run.discriminator) if run else (None, None)
        return stage_of(experiment.task, agent), judges_of(experiment, agent, *models)

    @property
    def _stage(self) -> Stage:
        return self._parts[0]

    @property
    def _judges(self) -> Judges:
        return self._parts[1]

    @staticmethod
    def _read(file: Path, read: Any) -> pd.DataFrame:
        try:
            return read(file)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{file} is damaged: {error}") from None


def load_test(
    folder: str | Path, *, data: str | Path | None = None, trust: bool = False
) -> StoredTest:
    """Open the test of a folder that `hrl train` or `hrl evaluate` has written.

    Args:
        folder: the folder.
        data: where its recordings are now, if they have moved.
        trust: as for `load_run`.

    Returns:
        The test's tables, with which any of its episodes can be played again or changed.

    Raises:
        InputError: if the folder holds no test with a `decisions.parquet`.
    """
    moved = {} if data is None else {"path": str(Path(data).expanduser().absolute())}
    return StoredTest(Path(folder).expanduser(), trust, moved)


def _read_episodes(file: Path) -> pd.DataFrame:
    """A spreadsheet may have sorted it since. A location's name stays text."""
    table = pd.read_csv(file, dtype={"location": str}, keep_default_na=False, na_values=[""])
    if "location" in table:
        table["location"] = table["location"].str.replace(r"^'(?=\s*[=+@-])", "", regex=True)
    if missing := {"episode", "ticks", "led_by"} - set(table):
        raise ValueError(f"it has no column {min(missing)}")
    if sorted(table["episode"]) != list(range(len(table))):
        raise ValueError("some of its episodes are missing or repeated")
    return table.sort_values("episode", ignore_index=True)
