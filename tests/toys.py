"""Small envs and planners whose right answers can be worked out by hand."""

import gymnasium as gym
import numpy as np
import pandas as pd

from hrl.driving.recordings import Recording
from hrl.options import GymBatch, OptionsVecEnv
from hrl.protocols import PlanStatus
from hrl.transitions import Decisions
from planners import ActionSequences, ClosedLoopOptions, Option


class Counter(gym.Env):
    """Observes (episode, tick), pays the tick's number, and terminates on action 2."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012
    observation_space = gym.spaces.Box(0, np.inf, (2,))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, limit=None, render_mode=None):
        self.limit, self.render_mode, self.episode = limit, render_mode, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.tick = self.episode + 1, 0
        return self._obs(), {}

    def step(self, action):
        self.tick += 1
        info = {"tick": self.tick, "debug/action": action, "is_success": action == 2}
        return self._obs(), float(self.tick), action == 2, self.tick == self.limit, info

    def render(self):
        return np.full((2, 2, 3), self.tick, np.uint8)

    def _obs(self):
        return np.array([self.episode, self.tick], np.float32)


class Guarded(ActionSequences):
    """For `Counter`. `allowed(tick)` gives the mask, and plans turn infeasible at `danger`."""

    def __init__(self, sequences, allowed=None, danger=None, fallback=0):
        feasible = allowed and (lambda obs: np.array([allowed(int(tick)) for _, tick in obs]))
        super().__init__(Counter.action_space, sequences, feasible=feasible, fallback=fallback)
        self.danger = danger

    def status(self, snapshot, plans, elapsed):
        status = super().status(snapshot, plans, elapsed)
        unsafe = (snapshot[:, 1] == self.danger) & (status == PlanStatus.RUNNING)
        return np.where(unsafe, PlanStatus.INFEASIBLE, status)


class Payer(gym.Env):
    """One state for ever, in which each action pays a fixed amount."""

    observation_space = gym.spaces.Box(0, 1, (1,))

    def __init__(self, pays):
        self.pays, self.action_space = pays, gym.spaces.Discrete(len(pays))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), self.pays[action], False, False, {}


class Corridor(gym.Env):
    """Ten steps to the goal. It observes (position, crashed), and a crash ends it as well."""

    FORWARD, STALL, CRASH = range(3)
    observation_space = gym.spaces.Box(0, 10, (2,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.position += action == self.FORWARD
        crashed, arrived = action == self.CRASH, self.position == 10
        obs = np.array([self.position, crashed], np.float32)
        return obs, float(arrived), crashed or arrived, False, {"is_success": arrived}


def vec_env(make_env, planner, n=8, limit=100, **settings):
    envs = [gym.wrappers.TimeLimit(make_env(), limit) for _ in range(n)]
    return OptionsVecEnv(GymBatch(envs), planner, **settings)


def always(choice):
    return lambda situation: np.full(len(situation.rows), choice)


def decisions_of(durations, **columns):
    """Records of one stream with these durations. What is not given is plain."""
    n, ticks = len(durations), sum(durations)
    flags = ("terminated", "truncated", "forced", "aborted", "substituted")
    plain = {name: np.zeros(n, bool) for name in flags}
    plain |= {name: np.zeros(n, int) for name in ("stream", "option")}
    plain |= {name: np.ones((n, 3), bool) for name in ("mask", "next_mask")}
    plain |= {"next_obs": np.ones((n, 1), np.float32), "tick_obs": np.ones((ticks, 1), np.float32)}
    plain |= {"tick_acts": np.zeros(ticks, int), "tick_rewards": np.zeros(ticks)}
    given = {name: np.array(values) for name, values in columns.items()}
    return Decisions(duration=np.array(durations), **(plain | given))


def straight(x=0.0, y=0.0, heading=0.0, speed=5.0, frames=100, first=0):
    """The rows of a 4 m by 2 m car on a straight line. `speed` may be one for each frame."""
    speed = np.broadcast_to(np.asarray(speed, float), frames)
    s = np.concatenate([[0], np.cumsum(speed[1:] + speed[:-1]) * 0.05])
    columns = {"x": x + s * np.cos(heading), "y": y + s * np.sin(heading), "speed": speed}
    constants = {"heading": heading, "length": 4.0, "width": 2.0}
    columns |= {name: np.full(frames, value) for name, value in constants.items()}
    return columns | {"frame": first + np.arange(frames)}


def scene(*tracks):
    """A recording of these tracks, with ids from 1."""
    tracks = [t | {"track_id": np.full(len(t["x"]), n)} for n, t in enumerate(tracks, start=1)]
    return Recording.from_rows(0, {k: np.concatenate([t[k] for t in tracks]) for k in tracks[0]})


def table_of(recording):
    rows = np.diff(recording.offsets)
    track = np.repeat(np.arange(len(recording)), rows)
    return pd.DataFrame(
        {
            "track_id": recording.track_ids[track],
            "frame_id": recording.first_frame[track]
            + np.arange(len(track))
            - recording.offsets[track],
            "x": recording.x,
            "y": recording.y,
            "vx": recording.speed * np.cos(recording.heading),
            "vy": recording.speed * np.sin(recording.heading),
            "psi_rad": recording.heading,
            "length": recording.length[track],
            "width": recording.width[track],
        }
    )


class Rail(gym.Env):
    """Move to the goal, and stand still there. The observation is the place and the goal."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = np.float32([0, self.np_random.choice([-1, 1]) * self.np_random.uniform(2, 4)])
        return self.obs.copy(), {}

    def step(self, action):
        self.obs[0] = np.clip(self.obs[0] + action[0], -9, 9)
        is_done = bool(abs(np.diff(self.obs)[0]) < 0.5 and abs(action[0]) < 0.25)
        return self.obs.copy(), float(is_done), is_done, False, {"is_success": is_done}


class RailExpert:
    def __call__(self, situation):
        return np.diff(situation.obs).clip(-1, 1)


def rail_options():
    go = Option(
        "go",
        parameter=gym.spaces.Box(-5, 5, (1,)),
        parameter_of=lambda later: later[-1][0] + (later[-1][0] == later[0][0]),
        act=lambda obs, target: np.clip(target - obs[0], -1, 1),
        is_done=lambda obs, target: abs(target[0] - obs[0]) < 1e-4,
    )
    press = Option(
        "press",
        act=lambda obs: [0],
        end_chance=lambda obs: 0.9,
        can_start=lambda obs: abs(obs[0] - obs[1]) < 0.5,
    )
    return ClosedLoopOptions([go, press])
