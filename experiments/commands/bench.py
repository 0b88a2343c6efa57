"""`hrl bench`: how many ticks the batched options layer runs in a second of CPU time."""

import platform
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from experiments import console
from experiments.run_files import write_json
from experiments.tasks import AtariTask
from experiments.wiring import Wiring
from hrl.chance import RandomPolicy
from hrl.errors import InputError, check_count
from hrl.options import OptionsVecEnv
from hrl.options.gym_batch import env_action
from hrl.protocols import Policy
from planners import ShieldedCruise, VelocityPlanner


def main(config: dict[str, Any]) -> None:
    repeats, decisions = config["bench"]["repeats"], config["bench"]["decisions"]
    check_count("bench.repeats", repeats)
    check_count("bench.decisions", decisions)
    if config["env"].get("workers"):
        config["env"]["workers"] = 0  # this process's CPU time would miss theirs
    wiring = Wiring(config)
    wiring.start("train")
    env, planner = wiring.vec_env(), wiring.planner
    if not isinstance(env, OptionsVecEnv):
        raise InputError("hrl bench expected an env with one agent in each scene")
    env.seed(config["seed"])
    env.reset()
    policy: Policy = RandomPolicy(env.action_space, config["seed"])
    if isinstance(planner, VelocityPlanner):
        policy = ShieldedCruise(planner)  # random options would mostly stand still
    _ticks_per_cpu_second(env, policy, decisions)  # compiles, and spreads the scenes out in time
    rates = [_ticks_per_cpu_second(env, policy, decisions) for _ in range(repeats)]
    figures = {
        "ticks_per_cpu_s": statistics.median(rates),
        "ticks_per_cpu_s_min": min(rates),
        "ticks_per_cpu_s_max": max(rates),
        "scenes": env.num_envs,
        "policy": type(policy).__name__,
        "machine": platform.machine(),
    }
    if isinstance(wiring.task, AtariTask):
        figures["share_of_bare_rate"] = _share_of_bare_rate(wiring, env, policy)
    out = Path(config["out"])
    out.mkdir(parents=True, exist_ok=True)
    write_json(out / "bench.json", figures)
    console.show_table(figures)
    console.say(f"Written to {out}")


def _ticks_per_cpu_second(env: OptionsVecEnv, policy: Policy, decisions: int) -> float:
    """Everything counts: the rule, masks, aborts, physics, observations, records and resets."""
    ticks, began = 0, time.process_time()
    for _ in range(decisions):
        _, records, _ = env.step_decisions(policy(env.executor.situation()))
        ticks += len(records.tick_obs)
    return ticks / (time.process_time() - began)


def _share_of_bare_rate(wiring: Wiring, env: OptionsVecEnv, policy: Policy) -> float:
    """The layer's rate over that of plain envs, which play each step's actions right after it."""
    bare = [wiring.task.make_env(training=True) for _ in range(env.num_envs)]
    for row, one in enumerate(bare):
        one.reset(seed=wiring.config["seed"] + row)
    env.seed(wiring.config["seed"])
    env.reset()
    layer_seconds = bare_seconds = 0.0
    for _ in range(wiring.config["bench"]["decisions"]):
        choices, began = policy(env.executor.situation()), time.process_time()
        _, records, _ = env.step_decisions(choices)
        layer_seconds += time.process_time() - began
        rows = np.repeat(records.stream, records.duration).tolist()
        actions, began = list(map(env_action, records.tick_acts)), time.process_time()
        for row, action in zip(rows, actions, strict=True):
            if any(bare[row].step(action)[2:4]):
                bare[row].reset()
        bare_seconds += time.process_time() - began
    return bare_seconds / layer_seconds
