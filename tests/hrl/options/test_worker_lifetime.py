"""Each test runs a parent of workers in a process group of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

PARENT = """
import os, signal, sys, time

STOPS = signal.SIGTERM, signal.SIGINT, signal.SIGUSR2
if __name__ != "__main__":  # a worker that is still starting up
    for number in STOPS:
        os.killpg(0, number)
else:
    import weakref
    keep = weakref.finalize(sys, int)  # so that its exit hook runs after multiprocessing's
    for number in STOPS:
        signal.signal(number, lambda *_: None)

import gymnasium as gym
import numpy as np
from hrl.options import SubprocessBatch


def hang(env):
    print("inside", flush=True)
    time.sleep(600)


if __name__ == "__main__":
    batch, rows = SubprocessBatch([lambda: gym.make("CartPole-v1")], 1), np.arange(1)
    batch.reset(rows, [0], [None])
    for number in STOPS:
        os.killpg(0, number)
    print(batch.step(rows, np.zeros(1, int)).rewards[0], flush=True)
    if sys.argv[1] == "hang":
        batch._map_envs(hang, rows)
"""


@pytest.fixture
def start(tmp_path):
    (script := tmp_path / "parent.py").write_text(PARENT)
    started = []

    def start(mode):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            subprocess.Popen([sys.executable, script, mode], start_new_session=True, **pipes)
        )
        return started[-1]

    yield start
    with suppress(ProcessLookupError):
        os.killpg(started[0].pid, signal.SIGKILL)


def test_workers_outlast_signals_to_the_group_and_let_the_parent_exit(start):
    parent = start("exit")
    assert parent.communicate(timeout=300) == ("1.0\n", "")
    assert parent.returncode == 0


def test_a_busy_worker_does_not_outlive_a_killed_parent(start):
    parent = start("hang")
    assert [parent.stdout.readline() for _ in range(2)] == ["1.0\n", "inside\n"]
    parent.kill()
    assert parent.communicate(timeout=60)[0] == ""  # the pipe ends when its last holder does
