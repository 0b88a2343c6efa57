"""The formats of runs, checkpoints and exports, and the migrations from older ones.

A migration is a pure function on plain data. It gives a key that old files lack the value that
keeps their behaviour, which need not be today's default.
"""

import copy
from typing import Any

from experiments.config.instantiate import OPTIONAL
from experiments.config.keys import get
from hrl.runtime.formats import Document, Format

_ATARI = "experiments.tasks.AtariTask"
_LEARNED = ("discriminators.Airl", "discriminators.Gail")
_WITH_FIXED_TAIL = "experiments.runs.migrations.with_fixed_tail"
_SHIELD_KEYS = (
    "shape circles margin_long_m margin_lat_m tail_ticks tail_decel_mps2 ignore_followers full_stop"
)
_MAY_BE_SMOOTH = (
    *("planners.VelocityPlanner", "planners.LanePlanner", "hrl.driving.Observer"),
    *("planners.learned.fit_vocabulary", "planners.learned.fit_latent"),
)
_CHANGES = [0.0, 0.07, 0.15, 0.26, 0.42, 0.65, 1.0, 1.6]  # unused while a planner is not smooth
_NO_OPTION_CRITIC = {
    **{"enabled": False, "learning_rate": 1e-3, "critic_learning_rate": 3e-3, "switch_cost": 0.05},
    **{"ent_coef": 0.01, "anchor": 0.0, "gae_lambda": 0.9, "n_epochs": 4, "batch_size": 256},
}
_TAKE_ALL_THEIR_KEYS = (*_MAY_BE_SMOOTH, "planners.Shield", "experiments.tasks.GymTask")
# By an experiment that a run of 1.1 may have recorded, the one that has taken its place.
_SUCCESSORS = {
    **dict.fromkeys(("bc", "hail", "gail", "shail_airl", "shail_dqn"), "shail_gail"),
    **{"shail_pure": "learned_reward_only", "control": "constant_reward", "nested": "doors"},
    **{"steering_bc": "steering", "steering_gail": "steering_flat"},
}


def _run_1_to_2(run: Document) -> Document:
    """`run` has `run.json` under `header`, and `config.yaml` under `config`."""
    header, config = run["header"], copy.deepcopy(run["config"])
    config.setdefault("vec_normalize", None)
    if config["env"].get("_target_") == _ATARI:
        config["env"] = config["env"] | {"fixed_noops": None, "skip_stops_at_lost_life": None}
    # In format 1, a folder of levelX recordings is one location. Other data has no sites.
    files = [one["file"] for part in header["data"].values() for one in part]
    config["data"]["by_site"] = not any("recordingmeta" in file.lower() for file in files)
    data = dict(header["data"])
    if "demos" in data:  # format 1 lists the other files of their folder too
        own = (".arrow", "dataset_info.json", "hrl.json", "state.json")
        data["demos"] = [one for one in data["demos"] if one["file"].endswith(own)]
    video = config["video"]
    videos = [f"episode_{number}.{video['format']}" for number in video["episodes"] or ()]
    added = {"options": None, "origin": None, "warnings": [], "videos": videos}
    return {"header": header | added | {"data": data}, "config": config}


def _run_2_to_3(run: Document) -> Document:
    config = {"demo_stride": 1, "clip_demos": False} | copy.deepcopy(run["config"])
    added: dict[str, Document] = {
        "train": {"expert_share": 0.0, "past_share": 0.0, "keep_best_from": 0.0},
        "audit": {"retrain": False, "retrain_rounds": None},
        "cloning": {"prioritized": False},
    }
    if config.get("env", {}).get("_target_") == _ATARI:
        added["env"] = {"ram_bits": None}
    for group in added.keys() & config.keys():
        config[group] = added[group] | config[group]
    own = config.get("discriminator") or {}
    for node in own, own.get("model"):  # the second is that of a frozen one
        if (
            isinstance(node, dict)
            and node.get("_target_") in _LEARNED
            and "absorbing_ticks" in node
        ):
            node.setdefault("absorbing_margin", 0.0)
    return run | {"config": config}


def _run_3_to_4(run: Document) -> Document:
    config: Document = {
        "search": {"trials": 20, "space": [], "trial": None},
        "table": {"metrics": None, "versus": None, "matrix": None},
        **dict.fromkeys(("name", "tracker", "init")),
        **{"test": True, "trajectories": True, "demos_format": "imitation"},
    } | copy.deepcopy(run["config"])
    for node, mark, added in (  # a node that has the mark was made from our schema
        (config.get("planner"), "targets_mps", {"rules": [], "comfort_rules": []}),
        (config.get("env", {}).get("observer"), "radius_m", {"features": []}),
        (config.get("policy"), "memory", {"model": None}),
    ):
        if isinstance(node, dict) and mark in node:
            node.update(added | node)
    added_to_header: Document = {"code": {}, "init": None, "tracker": None, "validation": None}
    return {"header": added_to_header | run["header"], "config": config}


def _run_4_to_5(run: Document) -> Document:
    config = copy.deepcopy(run["config"])
    if "targets_mps" in (planner := config.get("planner") or {}):
        planner.update({"foresight": None, "guarantee": None} | planner)
    _keep_fixed_tails(config)
    return run | {"config": config}


def _run_5_to_6(run: Document) -> Document:
    config = copy.deepcopy(run["config"])
    if "bench" in config:
        config["bench"].setdefault("release", None)
    return run | {"config": config}


def _run_6_to_7(run: Document) -> Document:
    config = {"strict_demos": False, "samples": None, "smooth": False} | copy.deepcopy(
        run["config"]
    )
    config = {"option_critic": dict(_NO_OPTION_CRITIC), "demo_actions": True} | config
    what_if = dict.fromkeys(("force", "start", "delay", "speed", "remove", "add"))
    config = {"decisions": False, "episodes": None, "what_if": what_if} | config
    if "audit" in config:
        config["audit"] = {"reward": None, "weights": None, "search_ticks": None} | config["audit"]
    if config.get("env", {}).get("_target_") == _ATARI:
        config["env"].setdefault("select_by_return", False)
    if {"id", "info_means"} <= (env := config.get("env", {})).keys():
        env.update({"use_masks": False, "first_kwargs": {}, "first_rounds": 0} | env)
        _make_optional(env, "use_masks first_kwargs first_rounds")
    if "data" in config:
        kept = {"parked_egos": True, "strict": False, "whole_tracks": True, "lights": False}
        files = [one["file"] for part in (run["header"].get("data") or {}).values() for one in part]
        added: Document = {"scenarios": not any(name.startswith("scenario_") for name in files)}
        added |= {"window_km": 80.0, "window_rounds": 10}
        config["data"] = kept | added | config["data"]
        if config["data"].get("path") is None:  # its map was not read, and would now be filled
            config["data"]["map"] = None
        synthetic = {"road": None, "per_minute": 30.0}
        config["data"]["synthetic"] = synthetic | config["data"].get("synthetic", {})
    if get(config, "planner._target_") == "planners.learned.fit_latent":
        config["planner"].setdefault("servo_features", 0)
    _parts_of_1_1(config.get("planner") or {}, env.get("observer") or {})
    links = _expert_follows_env(env) | _without_ramps(config.get("planner"), env.get("observer"))
    header = {"links": links, "options_origin": None} | run["header"]
    if (experiment := get(header, "options.experiment")) in _SUCCESSORS:
        header["options"] = header["options"] | {"experiment": _SUCCESSORS[experiment]}
    return {"header": header, "config": config}


def _expert_follows_env(env: Document) -> dict[str, str]:
    """The links of a run that stored none: an argument that its expert shares with its env."""
    kwargs, expert = env.get("kwargs"), env.get("expert")
    if not isinstance(kwargs, dict) or not isinstance(expert, dict):
        return {}
    shared = [name for name in kwargs if name in expert and kwargs[name] == expert[name]]
    return {f"env.expert.{name}": f"${{env.kwargs.{name}}}" for name in shared}


def _without_ramps(planner: Document | None, observer: Document | None) -> dict[str, str]:
    """Say that our classes are not smooth. Return the links by which those keys follow `smooth`."""
    links = {}
    for node, key in (planner, "planner.smooth"), (observer, "env.observer.motion"):
        if node and node.get("_target_") in _MAY_BE_SMOOTH:
            node.setdefault(key.rpartition(".")[2], False)
            links[key] = "${smooth}"
            if "targets_mps" in node:
                node.setdefault("changes_mps2", [-one for one in _CHANGES[:0:-1]] + _CHANGES)
    return links


def _parts_of_1_1(planner: Document, observer: Document) -> None:
    """Up to 1.1, features were clipped, and a user's class got only the keys that it took."""
    if "shift_m" in planner:  # the lane options
        planner.update({"rules": [], "comfort_rules": []} | planner)
    if "radius_m" in observer:
        observer.setdefault("clip_features", bool(observer.get("features")))
    _make_optional(observer, "features clip_features")
    _make_optional(planner, "foresight guarantee rules comfort_rules")
    if isinstance(shield := planner.get("shield"), dict):
        _make_optional(shield, _SHIELD_KEYS)
        if OPTIONAL in shield and shield.get("full_stop") is False:
            planner["shield"] = {"_target_": _WITH_FIXED_TAIL, "shield": shield}


def _make_optional(node: Document, keys: str) -> None:
    """Mark these keys as `OPTIONAL`, if the node names a user's class."""
    present = {key: copy.deepcopy(node[key]) for key in keys.split() if key in node}
    if present and node.get("_target_") not in (None, *_TAKE_ALL_THEIR_KEYS):
        node[OPTIONAL] = present


def with_fixed_tail(shield: Any) -> Any:
    """Turn `full_stop` off in a user's subclass of `Shield` whose constructor cannot."""
    if getattr(shield, "full_stop", False):
        object.__setattr__(shield, "full_stop", False)
    return shield


def _keep_fixed_tails(node: Any) -> None:
    """Turn `full_stop` off in every shield, such as that of an env's expert."""
    if isinstance(node, dict):
        if node.get("_target_") == "planners.Shield" or {"_target_", "tail_ticks"} <= node.keys():
            node.setdefault("full_stop", False)
        for part in node.values():
            _keep_fixed_tails(part)


def _checkpoint_1_to_2(checkpoint: Document) -> Document:
    if "trainer" in checkpoint:  # its best score follows from the best validation's figures
        kept = {key: part for key, part in checkpoint.items() if key != "best_score"}
        checkpoint = kept | {"planned_rounds": None}
    return _state_1_to_2(checkpoint)


def _state_1_to_2(node: Any) -> Any:
    """Replace private attribute names by stored names, and say whether records are aligned."""
    if type(node) in (list, tuple):
        return type(node)(map(_state_1_to_2, node))
    if not isinstance(node, dict):
        return node
    parts = {key: _state_1_to_2(part) for key, part in node.items()}
    match node.get("__kind__"):
        case "array":
            fields = [one[0] for one in node["dtype"]] if isinstance(node["dtype"], list) else []
            is_vehicle, has_padding = "path_start" in fields, "" in fields
            return parts | {"aligned": is_vehicle or has_padding}
        case "object":
            names = {"__kind__": "__kind__", "_discriminator_state": "discriminator"}
            return {names.get(key, key.lstrip("_")): part for key, part in parts.items()}
    return parts


def _checkpoint_2_to_3(checkpoint: Document) -> Document:
    if "trainer" not in checkpoint:
        return checkpoint
    trainer = checkpoint["trainer"]
    return checkpoint | {
        "trainer": trainer | {"experience": trainer["experience"] | {"past": None}}
    }


def _checkpoint_4_to_5(checkpoint: Document) -> Document:
    # It needs torch, which neither `hrl train --help` nor an export may load.
    from experiments.runs.simulator_migration import with_one_simulator, with_ramps

    return with_ramps(with_one_simulator(checkpoint))


def _export_1_to_2(export: Document) -> Document:
    """Its `choice` ignored the action space's `start`. It never sampled, or read an env's mask."""
    export = copy.deepcopy(export)
    export["outputs"]["choice"]["start"] = 0
    _parts_of_1_1(export["planner"], export["observer"] or {})
    _without_ramps(export["planner"], export["observer"])
    if str(get(export, "planner.shield._target_")).endswith(".with_fixed_tail"):
        export["planner"]["shield"]["_target_"] = _WITH_FIXED_TAIL
    return export | {"deterministic": True, "seed": 0, "use_masks": False}


RUN = Format(
    "a run", (_run_1_to_2, _run_2_to_3, _run_3_to_4, _run_4_to_5, _run_5_to_6, _run_6_to_7)
)
# From version 4 on, large arrays may be compressed. Reading undoes that, so `dict` need only copy.
CHECKPOINT = Format(
    "a checkpoint", (_checkpoint_1_to_2, _checkpoint_2_to_3, dict, _checkpoint_4_to_5)
)
EXPORT = Format("an export", (_export_1_to_2,))
