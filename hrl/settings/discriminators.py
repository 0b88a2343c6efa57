"""The settings of the reward models in `discriminators`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DiscriminatorSettings:
    """The settings of `Airl`, which `Gail` has too. A sample's logit is f, and D = sigmoid(f).

    Args:
        reward_form: how a logit becomes a reward. `logit` is f itself, `positive` is −log(1 − D),
            and `negative` is log D.
        max_logit: logits are clipped to ± this before they become rewards.
        absorbing_ticks: the weight of absorbing states (Kostrikov et al. 2019). A terminated
            episode counts as resting in its final state. A second network scores that state, and
            the last tick (with AIRL, the last decision) earns that score this many times.
            γ / (1 − γ) stands for resting for ever. 0 turns it off, and the sign of the rewards
            then decides whether ending is good, however the episode ends.
        absorbing_margin: that network's logit is moved towards 0 by this much. Only an ending that
            one side hardly ever reaches then counts. Without a margin, its errors among ordinary
            endings are multiplied by `absorbing_ticks` too.
        gradient_penalty: the weight of a penalty on the slope of f between the two sides' samples
            (Gulrajani et al. 2017). The penalty is ‖∇f‖², or max(0, ‖∇f‖ − 1)² with the objective
            `wasserstein`.
        learning_rate: AdamW's step size.
        weight_decay: AdamW's weight decay.
        steps: the gradient steps in each round.
        batch_size: the most samples from each side, expert and policy, in a step.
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


@dataclass(frozen=True, kw_only=True)
class GailSettings(DiscriminatorSettings):
    """The settings of `Gail`.

    Args:
        objective: `gail` or `wasserstein`.
        action_noise: the standard deviation of Gaussian noise on both sides' continuous actions
            in training, in the actions' units. Options produce only a few distinct actions and
            humans produce all, so without noise that alone would tell the two apart. It is one
            number, or one for each entry.
    """

    objective: str = "gail"
    action_noise: float | Sequence[float] = 0.0


@dataclass(frozen=True)
class ConstantSettings:
    """The settings of `Constant`.

    Args:
        value: the reward of every tick.
    """

    value: float = -0.1
