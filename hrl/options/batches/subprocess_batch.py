"""`SubprocessBatch`: Gymnasium envs in worker processes as one `BatchedEnv`."""

import multiprocessing
import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from hrl.errors import InputError, WorkerError
from hrl.options.batches.env_results import Infos, ResetOptions, Seeds
from hrl.options.batches.gym_batch import GymBatch, check_same_spaces, join_snapshots
from hrl.options.batches.worker_lifetime import follow_parent, stop_signals_held
from hrl.protocols import Array, BatchedEnv, Tick
from hrl.runtime.checks import check_count
from hrl.spaces import allocate

EnvMaker = Callable[[], gym.Env[Any, Any]]

_SECONDS_TO_END = 5.0


def batch_of(makers: Sequence[EnvMaker], workers: int) -> BatchedEnv:
    """A batch of the envs that `makers` build, in `workers` processes or, with 0, in this one."""
    check_count("workers", workers, least=0)
    return SubprocessBatch(makers, workers) if workers else GymBatch([make() for make in makers])


class _Worker(NamedTuple):
    process: Any
    pipe: Connection


class SubprocessBatch:
    """Steps Gymnasium envs in worker processes, with the same results as a `GymBatch`.

    An env's error is raised here, and a worker that has died raises `WorkerError`. The
    processes are spawned, so a script needs the guard `if __name__ == "__main__"`.

    Workers do not answer SIGINT, SIGTERM or SIGUSR2, so a parent that gets one with its whole
    process group can still finish a round and save. They end when the parent does.

    Args:
        makers: for each row, a function that builds its env. It is pickled with cloudpickle.
        workers: how many processes to start, at most one an env. Row `i` goes to the worker
            `i % workers`.

    Attributes:
        pids: the process ids of the workers.
    """

    def __init__(self, makers: Sequence[EnvMaker], workers: int) -> None:
        check_count("the number of envs", len(makers))
        check_count("workers", workers)
        self.num_envs, count = len(makers), min(workers, len(makers))
        self._workers: list[_Worker] = []
        # At exit multiprocessing runs this before it sends its daemons SIGTERM and waits for them.
        self._end = Finalize(self, _end_workers, (self._workers,), exitpriority=0)
        try:
            for first in range(count):
                with stop_signals_held():
                    self._workers.append(_start_worker(makers[first::count]))
            spaces, has_masks = zip(*self._replies(range(count)), strict=True)
            check_same_spaces(spaces)
        except BaseException:
            self.close()
            raise
        self.pids = [worker.process.pid for worker in self._workers]
        self.observation_space, self.action_space = spaces[0]
        self._obs = allocate(self.observation_space, self.num_envs)
        self._snapshots: list[Any] = [None] * self.num_envs
        self._masks: list[Any] = [None] * self.num_envs
        self._has_masks = any(has_masks)

    def reset(self, rows: Array, seeds: Seeds, options: ResetOptions) -> tuple[Array, Infos]:
        infos: Infos = {}
        for places, (obs, theirs) in self._call("reset", rows, seeds, options):
            self._obs[rows[places]] = obs
            infos.update(zip(rows[places].tolist(), theirs.values(), strict=True))
        return self._obs[rows], infos

    def step(self, rows: Array, actions: Array) -> Tick:
        rewards, infos = np.zeros(len(rows)), Infos()
        terminated, truncated = np.zeros((2, len(rows)), bool)
        for places, tick in self._call("step", rows, actions):
            self._obs[rows[places]] = tick.obs
            rewards[places], terminated[places], truncated[places] = tick[1:4]
            infos.update(zip(rows[places].tolist(), tick.infos.values(), strict=True))
        return Tick(self._obs[rows], rewards, terminated, truncated, infos)

    def _map_envs(self, function: Callable[..., Any], rows: Array, *args: Any) -> list[Any]:
        """`function(env, *args)` for the env of each of `rows`. It and its results are pickled."""
        results: dict[int, Any] = {}
        pickled = [pickle.dumps(CloudpickleWrapper(lambda: (function, args)))] * len(rows)
        for places, theirs in self._call("_map_envs", np.asarray(rows, np.int64), pickled):
            results.update(zip(places.tolist(), theirs, strict=True))
        return [results[place] for place in range(len(rows))]

    def snapshot(self, rows: Array) -> Any:
        parts = [part for row in rows.tolist() if (part := self._snapshots[row]) is not None]
        return join_snapshots(parts) if parts else self._obs[rows]

    def action_masks(self, rows: Array) -> list[Any]:
        """The mask of low-level actions that each row's env states now, or None for it.

        Args:
            rows: (rows,) their numbers.
        """
        return [self._masks[row] for row in rows.tolist()]

    def close(self) -> None:
        self._end()

    def _call(self, method: str, rows: Array, *columns: Any) -> list[tuple[Array, Any]]:
        """Each worker's answer for its share of `rows`, with their places among `rows`."""
        if not self._end.still_active():
            raise WorkerError("the workers have been closed")
        theirs, owners = np.divmod(rows, len(self._workers))
        shares = {owner: np.flatnonzero(owners == owner) for owner in set(owners.tolist())}
        for owner, places in shares.items():
            parts = [
                column[places] if isinstance(column, np.ndarray) else [column[at] for at in places]
                for column in (theirs, *columns)
            ]
            with suppress(OSError):  # it has died, which waiting for its reply will show
                self._workers[owner].pipe.send((method, parts))
        answers, replies = [], self._replies(shares)
        for places, (answer, snapshots, masks) in zip(shares.values(), replies, strict=True):
            for row, snapshot in zip(rows[places].tolist(), snapshots, strict=True):
                self._snapshots[row] = snapshot
            for index, mask in masks.items():
                self._masks[rows[places[index]]] = mask
            answers.append((places, answer))
        return answers

    def _replies(self, owners: Any) -> list[Any]:
        """These workers' replies. All are read before an error is raised, so none goes stale."""
        replies = [_receive(self._workers[owner], owner) for owner in owners]
        for reply in replies:
            if isinstance(reply, BaseException):
                raise reply
        return replies


def _start_worker(makers: Sequence[EnvMaker]) -> _Worker:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    wrapped = [CloudpickleWrapper(make) for make in makers]
    process = context.Process(target=_serve, args=(theirs, wrapped), daemon=True)
    process.start()
    theirs.close()  # the pipe now ends when the worker does
    return _Worker(process, ours)


def _receive(worker: _Worker, number: int) -> Any:
    try:
        return worker.pipe.recv()
    except (EOFError, OSError):
        worker.process.join(_SECONDS_TO_END)
        return WorkerError(
            f"worker {number} (process {worker.process.pid}) has died "
            f"with exit code {worker.process.exitcode}"
        )
    except Exception as error:  # the reply has been read, but cannot be unpickled
        return error


def _end_workers(workers: Sequence[_Worker]) -> None:
    """Give the workers some seconds to close their envs, and then kill them."""
    deadline = time.monotonic() + _SECONDS_TO_END
    try:
        for worker in workers:
            worker.pipe.close()
        for worker in workers:
            worker.process.join(max(0.0, deadline - time.monotonic()))
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.join()


def _serve(pipe: Connection, makers: Sequence[EnvMaker]) -> None:
    """A worker's main function: build a `GymBatch`, and answer calls until the pipe closes."""
    follow_parent()
    with suppress(EOFError, ConnectionError):
        try:
            batch = GymBatch([make() for make in makers])
        except Exception as error:
            pipe.send(_picklable(error))
            return
        started, alive = np.zeros((2, batch.num_envs), bool)
        try:
            pipe.send(((batch.observation_space, batch.action_space), batch._has_masks))
            while True:
                method, (rows, *columns) = pipe.recv()
                try:
                    pipe.send(_answer(batch, started, alive, method, rows, columns))
                except Exception as error:
                    pipe.send(_picklable(error))
        finally:
            batch.close()


def _answer(
    batch: GymBatch, started: Array, alive: Array, method: str, rows: Array, columns: Sequence[Any]
) -> tuple[Any, list[Any], dict[int, Any]]:
    """Call a method of the batch.

    Returns:
        Its result; each row's own snapshot after it, or None where there is none; and by their
        places among `rows`, the masks of the envs that have started and not terminated.
    """
    if method == "_map_envs":
        function, args = pickle.loads(columns[0][0])()
        result = batch._map_envs(function, rows, *args)
    else:
        result = getattr(batch, method)(rows, *columns)
        started[rows] = True
        if batch._has_masks:
            alive[rows] = ~result.terminated if method == "step" else True
    masks = {}
    if batch._has_masks:
        places = np.flatnonzero(alive[rows])
        masks = dict(zip(places.tolist(), batch.action_masks(rows[places]), strict=True))
    snapshots = iter(batch._own_snapshots(rows[started[rows]]))
    return result, [next(snapshots, None) if has_one else None for has_one in started[rows]], masks


def _picklable(error: Exception) -> Exception:
    """The error with the worker's traceback, in a form that is sure to cross a pipe."""
    if not isinstance(error, InputError):
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return WorkerError(f"an env has failed:\n{traceback.format_exception(error)[-1]}")
