import io
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from experiments.cli import main
from experiments.report.gym import rendering
from experiments.report.video import encode_video

EVALUATE = f"evaluate experiment=gym env.id={__name__}:Canvas policy=random env.test_episodes=2"
ONLY_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="only Linux draws in a child")


class Canvas(gym.Env):
    """Draws its tick into one buffer, for three ticks, unless it `fails` at something."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space, action_space = gym.spaces.Box(0, 1), gym.spaces.Discrete(2)

    def __init__(self, fails="", render_mode=None):
        self.fails, self.render_mode = fails if render_mode else "", render_mode
        self.buffer = np.zeros((8, 8, 3), np.uint8)
        self.fail_at("init")

    def fail_at(self, moment):
        if self.fails == moment:
            raise OSError(f"no OpenGL at {moment}")

    def reset(self, *, seed=None, options=None):
        self.buffer[:] = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.buffer += 50
        return np.zeros(1, np.float32), 0.0, bool(self.buffer.max() == 150), False, {}

    def render(self):
        self.fail_at("render")
        if self.fails == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return None if self.fails == "blank" else self.buffer

    def close(self):
        self.fail_at("close")


@pytest.mark.parametrize(
    ("fails", "why"),
    [
        ("init", "no OpenGL at init"),
        ("render", "no OpenGL at render"),
        ("blank", "expected an RGB image"),
        pytest.param("crash", "exit code -9", marks=ONLY_LINUX),
    ],
)
def test_an_env_that_cannot_draw_costs_a_note(hrl, capsys, fails, why):
    metrics = hrl(f"{EVALUATE} +env.kwargs.fails={fails} video.format=gif video.episodes=[1]")
    assert metrics["episodes"] == 2
    for text in (capsys.readouterr().err, Path("out/report.html").read_text("utf-8")):
        assert text.count(why) == 2
        assert "Note: The picture of the scene is left out" in text
        assert "Note: The video of episode 1 is left out" in text
    assert not Path("out/videos").exists()


def test_frames_are_copies_and_outlast_a_failure_to_close(capsys):
    frames = list(
        rendering.render_episode(lambda: Canvas("close", "rgb_array"), np.zeros(3, int), 1, seed=0)
    )
    assert [frame.max() for frame in frames] == [0, 50, 100, 150]
    assert "no OpenGL at close" in capsys.readouterr().err
    assert Image.open(io.BytesIO(encode_video(frames, "gif", 10))).n_frames == 4


def test_a_film_gives_a_nested_action_back_in_its_own_form():
    class Dial(Canvas):
        action_space = gym.spaces.Dict(turn=gym.spaces.Box(0, 9))

        def step(self, action):
            self.buffer[:] = action["turn"]
            return np.zeros(1, np.float32), 0.0, False, False, {}

    frames = rendering.render_episode(Dial, np.float32([[4], [7]]), 1, seed=0)
    assert [frame.max() for frame in frames] == [0, 4, 7]


@ONLY_LINUX
def test_what_hangs_only_in_a_fork_is_drawn_here(monkeypatch):
    monkeypatch.setattr(rendering, "_FRAME_TIMEOUT_S", 0.05)
    here, drawing = os.getpid(), rendering.ForkedRenderer()

    def draw():
        time.sleep(60 * (os.getpid() != here))
        yield os.getpid()

    assert list(drawing.frames(draw)) == [here]
    assert list(drawing.frames(lambda: [os.getpid()])) == [here]  # with no second wait


@ONLY_LINUX
def test_a_child_that_hangs_in_mid_episode_loses_no_frame(monkeypatch):
    monkeypatch.setattr(rendering, "_FRAME_TIMEOUT_S", 0.5)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # its thread now runs, and a fork will not have it

        def draw():
            yield 0
            yield from pool.map(abs, [-1, -2])

        assert list(rendering.ForkedRenderer().frames(draw)) == [0, 1, 2]


def test_a_daemon_process_draws_by_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert list(rendering.ForkedRenderer().frames(lambda: [os.getpid()])) == [os.getpid()]


def fail(*args, **kwargs):
    raise RuntimeError("no fonts")


@pytest.mark.parametrize(("method", "notes"), [("savefig", 2), ("subplots", 1)])
def test_charts_that_fail_leave_the_rest_of_the_page(hrl, opened, monkeypatch, method, notes):
    monkeypatch.setattr(Figure, method, fail)
    hrl(f"{EVALUATE} planner=flat env.id=Pendulum-v1 env.max_ticks=3")
    with opened("out/report.html", notes) as page:
        assert "RuntimeError: no fonts" in page.get_by_role("note").first.inner_text()
        assert page.locator("#section-1 td.text").first.inner_text() == "this policy"
        assert page.locator(".scene").is_visible()


def test_an_audit_outlasts_its_charts_and_maps(hrl, smoke_run, monkeypatch):
    monkeypatch.setattr(Figure, "subplots", fail)
    hrl(f"audit run={smoke_run} audit.episodes=2 audit.search_ticks=0 env.max_ticks=20")
    page = Path("out/audit.html").read_text("utf-8")
    assert "What has it learned?&#34; is left out: RuntimeError: no fonts" in page
    assert "Mean discounted returns" in page


@pytest.mark.parametrize("name", ["report.html", "episode_0.gif"])
def test_a_file_that_cannot_be_written_is_an_error_that_names_it(hrl, monkeypatch, capsys, name):
    write = Path.write_bytes

    def disk_full(file, content):
        if file.name.endswith(name):
            raise OSError(28, "No space left on device")
        return write(file, content)

    monkeypatch.setattr(Path, "write_bytes", disk_full)
    assert main(f"{EVALUATE} video.format=gif video.episodes=[0] out=out".split()) == 1
    assert f"{name}: No space left on device" in capsys.readouterr().err
