"""The test with which a training and an evaluation both end, and what it writes."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from experiments import console
from experiments.report.exhibits import exhibits_of
from experiments.report.run import Learned, write_report
from experiments.report.video import check_video_format, write_video
from experiments.run_files import write_results, write_run
from experiments.tasks.task import Agent
from experiments.wiring import Wiring
from hrl._checks import check_count
from hrl.errors import InputError
from hrl.options.rules import OptionRules


def check_outputs(wiring: Wiring) -> None:
    """Refuse a video that could not be written, before any work is done."""
    video = wiring.config["video"]
    if video["format"] is None:
        if video["episodes"]:
            raise InputError("video.episodes needs video.format=gif or video.format=mp4")
        return
    check_video_format(video["format"])
    check_count("video.every", video["every"])
    for number in video["episodes"] or ():
        check_count("each of video.episodes", number, least=0)
    wiring.task.drawing_env().close()


def run_test(wiring: Wiring, agent: Agent, learned: Learned | None, facts: dict[str, Any]) -> None:
    config: dict[str, Any] = wiring.config
    task, out, video = wiring.task, Path(config["out"]), config["video"]
    test = task.test(agent, out)
    write_run(out, config, facts)
    write_results(out, test.metrics, test.rows)
    console.show_table(test.metrics)
    exhibits = exhibits_of(task, agent, test)
    if config["report"]:
        rules = OptionRules(agent.planner, task.action_space)
        discrete = isinstance(rules.option_space, gym.spaces.Discrete)
        write_report(config, test, exhibits, list(rules.names) if discrete else [], learned)
    for number in (video["episodes"] or exhibits.notable()) if video["format"] else ():
        if number >= len(test.episodes):
            raise InputError(
                f"video.episodes names {number}, but the last is {len(test.episodes) - 1}"
            )
        file = out / "videos" / f"episode_{number}.{video['format']}"
        rate = exhibits.ticks_per_second / video["every"]
        write_video(file, exhibits.frames(number, video["every"]), rate)
    console.say(f"Written to {out}")
