"""`Config`, the typed settings of one command, and the keys that lie outside the config groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from experiments.config.instantiate import Component
from experiments.config.plain import Keywords, check_mapping, from_plain
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.schema.envs import DataConfig
from hrl.errors import InputError
from hrl.settings.training import (
    CloningSettings,
    ExperienceSettings,
    OptionCriticSettings,
    RewardSettings,
)


@dataclass(kw_only=True)
class CloningConfig(CloningSettings):
    """`cloning`: behavioural cloning before the adversarial rounds.

    Args:
        steps: gradient steps of cloning; 0 for none.
    """

    steps: int = 1500


@dataclass(kw_only=True)
class OptionCriticConfig(OptionCriticSettings):
    """`option_critic`: latent options that go on learning, on the reward of the training.

    Args:
        enabled: whether they do. Without demonstrations or `planner.from`, they begin at random.
    """

    enabled: bool = False


@dataclass(kw_only=True)
class TrainConfig(ExperienceSettings):
    """`train`: the adversarial rounds.

    Args:
        rounds: how many rounds to train for.
        validate_every: rounds between validations.
        keep_best_from: the share of the rounds after which the best validation is kept. Until
            then the latest is, since on few episodes an early one can be best by luck.
        save_every: rounds between checkpoints.
        expert_share: the share of an off-policy learner's batches that are the expert's decisions.
    """

    rounds: int = 150
    validate_every: int = 10
    keep_best_from: float = 0.0
    save_every: int = 50
    expert_share: float = 0.0


_BENCH_PARTS = (
    "highway_env threads guarantee steering traffic own_rule maskable_ppo "
    "imitation_gail training release startup"
)


@dataclass(kw_only=True)
class BenchConfig:
    """`bench`: the settings of `hrl bench`.

    Args:
        parts: the benchmarks to run; by default all of them.
        repeats: timed turns of each side of a comparison.
        decisions: decisions of each env in a turn.
        scenes: scenes in the parts that time the simulator alone.
        trainings: whole trainings to time in the parts `training` and `release`.
        release: for the parts `release` and `traffic`, where `pip install --target` has put an
            earlier release.
    """

    parts: list[str] = field(default_factory=_BENCH_PARTS.split)
    repeats: int = 7
    decisions: int = 20
    scenes: int = 4096
    trainings: int = 1
    release: str | None = None


@dataclass(kw_only=True)
class AuditConfig:
    """`audit`: the settings of `hrl audit`.

    Args:
        reward: your own reward to audit, as `MODULE:NAME`: a function, a torch module, or a class.
        weights: a file with the `state_dict` of that module.
        episodes: the most episodes to run for the expert and for the policy. The others run fewer.
        search_ticks: for about how many ticks to search for exploits; 0 for no search. Null is
            50,000, and for driving along a path 200,000.
        demos: held-out demonstrations, for an env without an expert.
        retrain: also train two new policies: one on the frozen reward alone, one on a constant.
        retrain_rounds: the rounds of each; null for as many as the run had.
    """

    reward: str | None = None
    weights: str | None = None
    episodes: int = 200
    search_ticks: int | None = None
    demos: str | None = None
    retrain: bool = False
    retrain_rounds: int | None = None


@dataclass(kw_only=True)
class WhatIfConfig:
    """`what_if`: what `hrl replay` changes in an episode. Vehicles are named by their track ids.

    Args:
        force: by tick, the option that is chosen then or at the next decision, as a name or a
            number. For continuous choices it is a list.
        start: the tick of the human's drive at which the policy takes over.
        delay: by vehicle, the ticks by which it comes later, or earlier if they are negative.
        speed: by vehicle, the factor by which it drives faster along its path.
        remove: a list of vehicles to leave out.
        add: by vehicle, the ticks after which a copy of it comes.
    """

    force: Any = None
    start: int | None = None
    delay: Any = None
    speed: Any = None
    remove: Any = None
    add: Any = None


@dataclass(kw_only=True)
class VideoConfig:
    """`video`: videos of test episodes.

    Args:
        format: `gif` or `mp4`; null for no videos.
        episodes: the episodes' numbers; null for some of those that the report plays.
        every: ticks between two frames.
    """

    format: str | None = None
    episodes: list[int] | None = None
    every: int = 1


@dataclass(kw_only=True)
class SearchConfig:
    """`search`: the settings of `hrl search`.

    Args:
        trials: how many trainings to run, those that fail included.
        space: what to search, as a list of sweeps such as `reward.per_tick=interval(-1,0)`. Those
            on the command line are added, and a key that is given one value there is left out.
        trial: a trial's number, which the search sets.
    """

    trials: int = 20
    space: list[str] = field(default_factory=list)
    trial: int | None = None


@dataclass(kw_only=True)
class TableConfig:
    """`table`: the tables of `hrl report`.

    Args:
        metrics: the columns, as keys of `metrics.json`; null for the headline ones.
        versus: the method that is compared with each of the others; null for the first.
        matrix: the metric in the matrix of trained-on by tested-on; null for the first column.
    """

    metrics: list[str] | None = None
    versus: str | None = None
    matrix: str | None = None


class PolicyNetwork(Keywords):
    """The group `policy` when it names no rule, and so holds the learner's `policy_kwargs`."""

    def kwargs(self, planner_is_ordered: bool | int) -> dict[str, Any]:
        """Return those arguments. Where `ordered` is null, the planner decides it."""
        ordered = self.node.get("ordered")
        given = {key: one for key, one in self.node.items() if (key, one) != ("model", None)}
        return given | {
            "ordered": planner_is_ordered
            if ordered is None
            else ordered and (planner_is_ordered or True)
        }


@dataclass(kw_only=True)
class Config:
    """The settings of one command.

    Args:
        env: the task: an env with its expert, its splits and its metrics.
        data: the recordings, for driving.
        planner: the options and their shield. Its target is null for a flat policy.
        policy: the network to train, or a rule to evaluate.
        learner: the reinforcement learning algorithm.
        discriminator: the learned reward.
        cloning: behavioural cloning before the adversarial rounds.
        option_critic: latent options that go on learning.
        reward: what is added to the discriminator's reward.
        train: the adversarial rounds.
        bench: the settings of `hrl bench`.
        audit: the settings of `hrl audit`.
        what_if: what `hrl replay` changes in an episode.
        video: videos of test episodes.
        search: the settings of `hrl search`.
        table: the tables of `hrl report`.
        name: the method's name in the tables of `hrl report`, and for a tracker.
        tracker: `mlflow` or `wandb`, to log to it as well.
        init: for `hrl train`, a run whose policy and discriminator to start from. Its settings
            become the defaults, unless `experiment=` is given.
        test: false ends a training before its test. Resuming it then runs only the test.
        trajectories: in driving, write `trajectories.parquet` after a test.
        decisions: write `decisions.parquet` after a test. `hrl replay` needs it.
        demos_format: what `hrl demos` writes: `imitation` or `minari`.
        imitation_python: for `hrl bench`, a Python that has the `imitation` library; null for that
            of `.venv-imitation`, if `make` has built it.
        report: write `report.html` after a test, or for a map in `hrl inspect`'s text.
        demos: demonstrations to use in place of the env's expert: a folder, a Minari data set's
            folder, or an `.npz` file.
        demo_stride: keep only every so many ticks of the demonstrations, and any that terminate.
        demo_actions: false leaves their actions out, to learn from their states alone.
        clip_demos: clip their actions to the action space. Those of a single file always are.
        strict_demos: refuse stored ones with JPEG images, or whose endings are in doubt.
        run: the folder of a stored run to use. Its settings become the defaults.
        checkpoint: which checkpoint of `run` or `init`: `best` or `last`.
        against: for `hrl audit`, the rewards to compare with: other runs, checkpoint files, `best`,
            `last`, or `true` for the env's reward. One, or a list. For `hrl replay`, another run to
            play beside this one.
        episodes: for `hrl replay`, a number, a list of numbers, or a condition on the columns of
            `episodes.csv`; null for those that the report plays.
        runs: for `hrl report`, a glob of run folders, or a list of globs.
        model: a file from a Stable-Baselines3 algorithm's `save`, to evaluate or to record.
        vec_normalize: the `VecNormalize` file of `model`; null looks beside it; false for none.
        forecast: `route`; or `heading`, with which the shield and the observation know nothing of
            the other vehicles' routes.
        smooth: in driving, whether options change the acceleration along a ramp, and the policy
            sees its own. With false each option holds one acceleration. Null is true, unless the
            command is given something that was made for false: a `model=`, demonstrations, parts
            of a run, target speeds, a numbered fallback, or a planner or observer of your own.
        redecide_forced: decide again after each tick of a forced fallback.
        deterministic: false validates and tests with sampled options. Null is true, except for a
            PPO policy with smooth options: its mean option would be smoother than people are.
        samples: in driving, validation and test also sample this many episodes for each ego, for
            `energy_score_10s_m` and `min_ade_5s_m`. Published figures use 8.
        seed: the seed of the training, and of a policy that samples.
        device: `auto`, or a torch device such as `cpu` or `cuda`.
        threads: threads for the networks and the driving simulator; null for one a core.
        resume: go on with the training in `out`, if there is one.
        trust: let a stored run import classes from outside this project.
        output: the output of `hrl inspect`: `text` or `json`.
        out: the folder to write to; by default a new one, `runs/COMMAND-DATE-TIME-RANDOM`.
    """

    env: Component
    data: DataConfig = field(default_factory=DataConfig)
    planner: Component
    policy: PolicyNetwork | Component
    learner: Component
    discriminator: Component | FrozenConfig
    cloning: CloningConfig = field(default_factory=CloningConfig)
    option_critic: OptionCriticConfig = field(default_factory=OptionCriticConfig)
    reward: RewardSettings = field(default_factory=RewardSettings)
    train: TrainConfig = field(default_factory=TrainConfig)
    bench: BenchConfig = field(default_factory=BenchConfig)
    audit: AuditConfig = field(default_factory=AuditConfig)
    what_if: WhatIfConfig = field(default_factory=WhatIfConfig)
    video: VideoConfig = field(default_factory=VideoConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    table: TableConfig = field(default_factory=TableConfig)
    name: str | None = None
    tracker: str | None = None
    init: str | None = None
    test: bool = True
    trajectories: bool = True
    decisions: bool = True
    demos_format: str = "imitation"
    imitation_python: str | None = None
    report: bool = True
    demos: str | None = None
    demo_stride: int = 1
    demo_actions: bool = True
    clip_demos: bool = True
    strict_demos: bool = True
    run: str | None = None
    checkpoint: str = "best"
    against: Any = None
    episodes: Any = None
    runs: Any = None
    model: str | None = None
    vec_normalize: Any = None
    forecast: str = "route"
    smooth: bool | None = None
    redecide_forced: bool = False
    deterministic: bool | None = None
    samples: int | None = None
    seed: int = 0
    device: str = "auto"
    threads: int | None = None
    resume: bool = False
    trust: bool = False
    output: str = "text"
    out: str

    @property
    def gamma(self) -> float:
        """The learner's discount for one tick, which discriminators and the audit need too."""
        if "gamma" not in self.learner.node:
            raise InputError("learner: expected a key gamma, the discount for one tick")
        return self.learner.node["gamma"]

    @property
    def has_score(self) -> bool:
        """Whether validation gives a score, by which to choose a checkpoint or a search's trial.

        That of a Gymnasium env is its return. A training that does not use the env's reward has
        none, unless the user asks for it.
        """
        chosen = self.env.node.get("select_by_return", True)
        return bool(self.reward.env_weight) if chosen is None else chosen

    def limit_workers(self, most: int) -> None:
        """Lower `env.workers` to at most this many processes, if the env has that key."""
        if workers := self.env.node.get("workers"):
            self.env = self.env.with_arguments(workers=min(workers, most))


@dataclass(kw_only=True)
class HydraRoot(Config):
    """`Config` while Hydra composes it. The option chosen for a group brings its own schema.

    Args:
        tuned: in an experiment's file, the values that hold for one method each, as in
            `tuned.ppo.n_epochs`.
    """

    env: Any
    planner: Any
    policy: Any
    learner: Any
    discriminator: Any
    tuned: Any = None


def parse_config(plain: Mapping[str, Any]) -> Config:
    """Turn Hydra's resolved output, or a stored run's migrated config, into a `Config`."""
    groups: dict[str, Any] = {}
    for name in ("env", "planner", "policy", "learner", "discriminator"):
        if "_target_" in (node := check_mapping(plain[name], name)):
            groups[name] = Component(node)
        elif name == "policy":
            groups[name] = PolicyNetwork(node)
        elif name == "discriminator" and "run" in node:
            groups[name] = from_plain(FrozenConfig, node, name)
        else:
            raise InputError(f"{name}: expected a key _target_ that names a class, got none")
    return from_plain(Config, {**plain, **groups}, "")
