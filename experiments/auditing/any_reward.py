"""`audit_reward`: the audit of anybody's reward in any env, with its page, in one call."""

import copy
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from discriminators.audit import Audit, audit
from discriminators.audit.episodes import drivers_of, run_evidence
from discriminators.audit.trials import Trials
from discriminators.scoring import checked_model
from experiments.auditing.files import write_audit
from experiments.report.gym.player import Films
from experiments.tasks import DrivingTask, SteeringTask
from hrl.demonstrations import Demonstrations
from hrl.driving import DrivingBatch, SteeringBatch
from hrl.policies.random import held_actions
from hrl.protocols import Planner
from hrl.runtime.checks import check_vacant
from hrl.transitions import Trajectory

Shown = Sequence[Trajectory] | Demonstrations | str | Path


def audit_reward(
    reward: Any,
    env: Any,
    expert: Any = None,
    *,
    policy: Any = None,
    planner: Planner | None = None,
    demonstrations: Shown = (),
    held_out: Shown = (),
    out: str | Path | None = None,
    episodes: int = 50,
    max_episode_ticks: int = 1000,
    seed: int = 0,
    **settings: Any,
) -> Audit:
    """Judge whether a reward is worth maximising, as `hrl audit` does.

    Args:
        reward: a function or a torch module of `(obs, acts)`, `(obs, acts, next_obs)` or
            `(obs, acts, next_obs, dones)`, each a batch. It gives one number for each tick. Any
            other model that `discriminators.audit.audit` takes will do too.
        env: a Gymnasium env. Given its id, or a function that makes it, several copies run side by
            side, which is faster.
        expert: a flat policy or a Stable-Baselines3 model. In driving, `"expert"` stands for the
            humans of the env's recordings. Without one, give `held_out` demonstrations.
        policy: the policy against which the reward was learned, if there is one.
        planner: the options of that policy.
        demonstrations: those that the reward was trained on, as trajectories or as a path.
        held_out: others of the expert, likewise.
        out: a new or empty folder, for `audit.html` and `audit.json`.
        episodes: how many the expert and the policy run.
        max_episode_ticks: the tick at which an episode is cut off.
        seed: seeds all sampling. The episodes have the seeds from 1,000,000 + `seed` on.
        **settings: those of `discriminators.audit.audit`, such as `gamma` and `search_ticks`.

    Returns:
        The figures and the findings.
    """
    checked_model(reward)  # these fail before any episode is run
    inspect.signature(audit).bind(reward, None, **settings)
    if out is not None:
        check_vacant(out := Path(out).expanduser())
    trials = Trials(env, episodes, max_episode_ticks, 1_000_000 + seed)
    batch = trials.env
    task = SteeringTask if isinstance(batch, SteeringBatch) else DrivingTask
    probes = task.probes() if isinstance(batch, DrivingBatch) else held_actions(batch.action_space)
    shown, new = (_trajectories(one, trials) for one in (demonstrations, held_out))
    evidence = run_evidence(
        trials, *drivers_of(trials, expert, policy, planner), probes, shown, new
    )
    found = audit(reward, evidence, seed=seed, **settings)
    if out is not None:
        name = getattr(reward, "__name__", type(reward).__name__)
        write_audit(out, name, reward, found, evidence, _films(getattr(batch, "envs", [None])[0]))
    return found


def _trajectories(given: Shown, trials: Trials) -> Sequence[Trajectory]:
    """They are checked against the env's spaces."""
    spaces = trials.env.observation_space, trials.env.action_space
    if isinstance(given, str | Path):
        return Demonstrations.load(given, *spaces).trajectories
    episodes = given.trajectories if isinstance(given, Demonstrations) else given
    return Demonstrations(episodes, *spaces).trajectories if len(episodes) else ()


def _films(env: gym.Env[Any, Any] | None) -> Films:
    """An env that was made without a render mode is made again with one, if it is registered."""

    def drawing() -> gym.Env[Any, Any]:
        assert env is not None
        if env.render_mode == "rgb_array" or env.spec is None:
            return copy.deepcopy(env)
        return gym.make(env.spec, render_mode="rgb_array")

    can_draw = env is not None and (env.render_mode == "rgb_array" or env.spec is not None)
    return Films(drawing, env.metadata if env is not None and can_draw else {})
