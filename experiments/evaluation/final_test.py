"""The test that ends `hrl train` and `hrl evaluate`, with its metrics, videos and report."""

from pathlib import Path
from typing import Any

from experiments.config.schema.root import VideoConfig
from experiments.console import say, show_table
from experiments.evaluation.agents import judges_of
from experiments.evaluation.decision_log import decision_log
from experiments.experiment import Experiment
from experiments.report.domain import DomainReport, domain_report
from experiments.report.failures import notable
from experiments.report.page import noting_failure
from experiments.report.player import Judges
from experiments.report.run import TrainedModels, write_report
from experiments.report.video import check_video_format, encode_video
from experiments.runs.files import write_results, write_run
from experiments.runs.safe_writing import write_whole
from experiments.tasks import DrivingTask, GymTask
from experiments.tasks.cuts import Cuts
from experiments.tasks.task import Agent
from experiments.tracking import Tracker, check_tracker
from hrl.driving.scoring.playing import check_episodes_fit
from hrl.errors import InputError
from hrl.protocols import LabellingPlanner
from hrl.rollouts import Evaluation
from hrl.runtime.checks import check_count
from planners.learned import LatentOptions
from planners.learned.collapse import OptionUse

_FILMED_FAILURES = 4


def check_test_settings(experiment: Experiment) -> None:
    """Refuse a test, a video or a tracker that the settings rule out, before any work is done."""
    check_tracker(experiment.config)
    task, video = experiment.task, experiment.config.video
    episodes = task.num_episodes["test"] if isinstance(task, GymTask) else None
    if isinstance(task, DrivingTask):
        is_needed = len(task.windows["test"]) == 1 or video.episodes  # a window takes seconds
        episodes = len(egos := task.egos("test") if is_needed else [])
        check_episodes_fit(egos, task.observation_space, task.max_ticks)
    elif experiment.config.samples is not None:
        raise InputError("samples= compares episodes with a recorded human, so it is for driving")
    if video.format is None:
        if video.episodes:
            raise InputError("video.episodes needs video.format=gif or video.format=mp4")
        return
    check_video_format(video.format)
    check_count("video.every", video.every)
    for number in video.episodes or ():
        check_count("each of video.episodes", number, least=0)
        if episodes is not None:
            _check_episode(number, episodes)
    if isinstance(task, GymTask) and "rgb_array" not in task.metadata.get("render_modes", ()):
        raise InputError("video.format needs an env with the render mode rgb_array")


def run_test(
    experiment: Experiment,
    agent: Agent,
    trained: TrainedModels | None,
    header: dict[str, Any],
    folder: Path,
    tracker: Tracker,
) -> None:
    """Test `agent`, and write the results, videos and report into `folder`.

    `trained` is None for a rule or a saved model, and `header` is the content of `run.json`.
    A picture that cannot be made becomes a note. A file that cannot be written raises `OSError`.
    """
    config, task, video = experiment.config, experiment.task, experiment.config.video
    judges = judges_of(experiment, agent, *(trained[:2] if trained else (None, None)))
    test = _logged_test(experiment, agent, judges, folder)
    cuts, collapses = None, []
    if experiment.learned_options is not None and agent.planner is experiment.planner:
        assert isinstance(agent.planner, LabellingPlanner)
        cuts = Cuts.of(task, agent.planner, test)
        test.metrics.update(cuts.metrics())
    if isinstance(agent.planner, LatentOptions) and agent.planner.needs_draws:
        use = OptionUse.of(agent.planner, [one.decisions for one in test.episodes])
        test.metrics.update(option_ticks_mean=use.ticks, option_share_most=use.most_share)
        collapses = use.collapses
    domain = domain_report(task, agent, test)
    filmed = video.episodes or notable(test.rows[: len(test.episodes)], _FILMED_FAILURES)
    numbers = filmed if video.format else ()
    videos = {number: f"episode_{number}.{video.format}" for number in numbers}
    write_run(folder, config, header | {"videos": list(videos.values())})
    write_results(folder, test.metrics, test.rows)
    show_table(test.metrics)
    for collapse in collapses:
        say(collapse)
    notes = _write_videos(folder, videos, domain, len(test.episodes), video)
    if config.report:
        write_report(folder, experiment, test, domain, judges, trained, notes, cuts, collapses)
    tracker.log_test(test.metrics, folder)


def _logged_test(experiment: Experiment, agent: Agent, judges: Judges, folder: Path) -> Evaluation:
    """Run the test, with the files of trajectories and decisions that the settings ask for."""
    task, out = experiment.task, folder if experiment.config.trajectories else None
    if not experiment.config.decisions:
        return task.test(agent, out)
    with decision_log(folder, judges) as log:
        if isinstance(task, DrivingTask):  # it keeps only the episodes of its first window
            return task.test(agent, out, watch=log)
        log((test := task.test(agent, out)).episodes)
        return test


def _write_videos(
    folder: Path, names: dict[int, str], domain: DomainReport, episodes: int, video: VideoConfig
) -> list[str]:
    """Write the files that `names` has by episode. Return a note for each that fails."""
    notes: list[str] = []
    for number, name in names.items():
        content = None
        with noting_failure(f"The video of episode {number}", notes):
            _check_episode(number, episodes)  # with shared driving, not every vehicle has one
            frames = domain.frames(number, video.every)
            rate = domain.ticks_per_second / video.every
            content = encode_video(frames, str(video.format), rate)
        if content is not None:
            write_whole(folder / "videos" / name, content)
    return notes


def _check_episode(number: int, episodes: int) -> None:
    if number >= episodes:
        raise InputError(f"video.episodes names {number}, but the last is {episodes - 1}")
