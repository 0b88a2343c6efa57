"""The keys of the config group `discriminator`. D is its belief that a tick is the expert's."""

from dataclasses import dataclass, field
from typing import Any

from experiments.config.schema.learners import NetworkConfig
from experiments.config.schema.target import TargetConfig


@dataclass(kw_only=True)
class TickNetConfig(NetworkConfig):
    """`discriminator.net`: the arguments of `discriminators.TickNet`.

    Attributes:
        inputs: what the network sees: `state_action`, `state` or `state_next_state`.
        normalize_inputs: standardise observations and continuous actions by the expert's.
        spectral_norm: bound each layer's slope by 1.
    """

    inputs: str = "state_action"
    normalize_inputs: bool = True
    spectral_norm: bool = False


@dataclass(kw_only=True)
class LearnedConfig(TargetConfig):
    """The keys that all learned discriminators share.

    Attributes:
        reward_form: `logit`; `positive` for −log(1 − D); or `negative` for log D.
        max_logit: the logit is clipped to plus or minus this before it becomes a reward.
        absorbing_ticks: for how many ticks (with AIRL, decisions) a terminated episode is paid its
            final state's score; 0 turns absorbing states off.
        absorbing_margin: a final state's logit counts only as far as it exceeds this in size.
        gradient_penalty: the weight of the gradient penalty in the loss.
        learning_rate: the step size of its optimiser.
        weight_decay: the weight decay of its optimiser.
        steps: gradient steps in each round.
        batch_size: samples from each side, expert and policy, in a gradient step.
    """

    reward_form: str = "logit"
    max_logit: float = 5.0
    absorbing_ticks: float = 100.0
    absorbing_margin: float = 0.0
    gradient_penalty: float = 0.0
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    steps: int = 8
    batch_size: int = 512


@dataclass(kw_only=True)
class AirlConfig(LearnedConfig):
    """`discriminator=airl`: the arguments of `discriminators.Airl`.

    Attributes:
        net: its network, whose action is the option.
    """

    net: TickNetConfig = field(default_factory=TickNetConfig)


@dataclass(kw_only=True)
class AnyNetGailConfig(LearnedConfig):
    """`discriminator=imitation`: the arguments of `discriminators.Gail` around any network.

    Attributes:
        objective: `gail` or `wasserstein`.
        action_noise: the standard deviation of noise on both sides' continuous actions in
            training, in the actions' unit.
        net: the network, as `{_target_: ...}`.
    """

    objective: str = "gail"
    action_noise: Any = 0.0
    net: Any


@dataclass(kw_only=True)
class GailConfig(AnyNetGailConfig):
    """`discriminator=gail`: the arguments of `discriminators.Gail` with its own network.

    Attributes:
        net: the network's settings.
    """

    net: TickNetConfig = field(default_factory=TickNetConfig)


@dataclass(kw_only=True)
class ConstantConfig(TargetConfig):
    """`discriminator=constant`: the arguments of `discriminators.Constant`.

    Attributes:
        value: the reward of every tick.
    """

    value: float = -0.1


@dataclass(kw_only=True)
class FrozenConfig:
    """`discriminator=frozen`: another run's discriminator, which this training never updates.

    Attributes:
        run: the folder of that run.
        checkpoint: which of its checkpoints: `best` or `last`.
        model: that discriminator's settings. Training fills them in, so that the new run opens
            without the other.
    """

    run: str
    checkpoint: str = "best"
    model: Any = None
