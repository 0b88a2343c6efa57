"""Which files in a run's folder the run has written, so that resuming replaces no others."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from experiments.config.schema import Config
from experiments.runs.files import StoredRun
from hrl.errors import InputError

_CHECKPOINT = re.compile(r"round_\d{7}\.pt")
_EVENTS = re.compile(r"events\.out\.tfevents\.\d+\..*\.\d+\.\d+")


def checkpoint_name(done: int) -> str:
    return f"round_{done:07}"


def complete_checkpoints(out: Path) -> list[Path]:
    """The files `round_N.pt` of a run, the oldest first."""
    return _files_matching(out / "checkpoints", _CHECKPOINT)


def is_finished(run: StoredRun) -> bool:
    return _has_begun_its_test(run) and (run.folder / "metrics.json").exists()


def outdated_by_resuming(run: StoredRun) -> list[Path]:
    """List, relative to its folder, the run's logs and results."""
    out = run.folder
    events = _files_matching(out / "logs", _EVENTS)
    files = [file for file in events if b"val/episodes" in file.read_bytes()]
    if _has_begun_its_test(run):
        files += [out / name for name in _results(run, run.typed_config())]
        files += [file for file in out.glob("videos/*") if file.name in run.header["videos"]]
    return [file.relative_to(out) for file in (*files, out / "logs/progress.csv")]


def planned_results(run: StoredRun, config: Config) -> list[Path]:
    """List, relative to its folder, the results that a run may write if it goes on with `config`.

    The videos of a finished run are left out. They go into a draft, where their names can be seen.
    """
    if not config.test:
        return []
    files = list(map(Path, _results(run, config)))
    if (video := config.video).format and not is_finished(run):
        numbers = "|".join(map(str, video.episodes or ())) or r"\d+"
        pattern = re.compile(rf"episode_({numbers})\.{video.format}")
        videos = _files_matching(run.folder / "videos", pattern)
        files += [file.relative_to(run.folder) for file in videos]
    return files


def check_spared(out: Path, new: Iterable[Path], own: Collection[Path]) -> None:
    """Refuse to write the files `new` into `out`, if one is there and is not the run's `own`."""
    for file in new:
        if file not in own and (out / file).exists():
            raise InputError(
                f"{out / file} is not the run's own file, and would be overwritten; "
                "move it away, and resume again"
            )


def _has_begun_its_test(run: StoredRun) -> bool:
    config = run.typed_config()
    last = run.folder / "checkpoints" / f"{checkpoint_name(config.train.rounds)}.pt"
    return config.test and (run.header["validation"] is not None or last.exists())


def _results(run: StoredRun, config: Config) -> list[str]:
    """The files of a test with these settings. Only a test on recordings has trajectories."""
    has_trajectories = config.trajectories and "test" in run.header["data"]
    optional = ["report.html"] * config.report + ["trajectories.parquet"] * has_trajectories
    optional += ["decisions.parquet"] * config.decisions
    return ["metrics.json", "episodes.csv", *optional]


def _files_matching(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return sorted(file for file in folder.glob("*") if pattern.fullmatch(file.name))
