"""The settings of the learners in `hrl.learners`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

Schedule = Callable[[float], float]


@dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    """The settings that all learners share. Each learner gives the missing defaults.

    Args:
        learning_rate: the step size of the optimiser. In Python it may be a schedule: a function of
            the share of the training that remains.
        anneal: lower the learning rate linearly to 0 over a training.
        n_steps: how many decisions a round collects from each env.
        batch_size: how many decisions a gradient step learns from.
        gamma: γ, the discount for one tick.
        max_grad_norm: the gradient's norm is clipped to this.
    """

    learning_rate: float | Schedule = 1e-3
    anneal: bool = False
    n_steps: int
    batch_size: int
    gamma: float = 0.99
    max_grad_norm: float


@dataclass(frozen=True, kw_only=True)
class PpoSettings(LearnerSettings):
    """The settings of `OptionsPPO`.

    Args:
        batch_size: about how many decisions a minibatch has. A round is split into equal parts.
        n_epochs: how many times an update goes through the round.
        gae_lambda: λ of generalised advantage estimation, which applies once a decision. 0 gives
            one-step advantages.
        clip_range: how far the ratio π / π_old may move from 1 before it is clipped. In Python it
            may be a schedule.
        ent_coef: the weight of the entropy bonus.
        vf_coef: the weight of the critic's loss.
    """

    n_steps: int = 64
    batch_size: int = 256
    max_grad_norm: float = 0.5
    n_epochs: int = 4
    gae_lambda: float = 0.95
    clip_range: float | Schedule = 0.2
    ent_coef: float = 0.01
    vf_coef: float = 0.5


@dataclass(frozen=True, kw_only=True)
class OffPolicySettings(LearnerSettings):
    """The settings that the learners with a replay buffer share.

    Args:
        gradient_steps: the number of batches in each round, or -1 for one for each new decision.
        buffer_size: how many low-level observations the replay buffer holds.
        learning_starts: how many decisions to collect before the first gradient step.
        tau: the share of the trained weights that a target network takes on at its update. It is
            not the duration τ.
    """

    n_steps: int = 8
    gradient_steps: int = 8
    buffer_size: int = 200_000
    learning_starts: int = 200
    tau: float


@dataclass(frozen=True, kw_only=True)
class DqnSettings(OffPolicySettings):
    """The settings of `OptionsDQN`.

    Args:
        exploration_initial_eps: ε, the chance of a random choice, at the start.
        exploration_final_eps: ε after it has fallen.
        exploration_fraction: the share of a training over which ε falls linearly.
    """

    batch_size: int = 128
    max_grad_norm: float = 10.0
    tau: float = 0.02
    exploration_initial_eps: float = 1.0
    exploration_final_eps: float = 0.05
    exploration_fraction: float = 0.3


@dataclass(frozen=True, kw_only=True)
class SacSettings(OffPolicySettings):
    """The settings of `OptionsSAC`.

    Args:
        ent_coef: α, the weight of the entropy. `auto` learns it from a start of 1, and `auto_0.1`
            from a start of 0.1.
        target_entropy: the entropy in nats for which a learned α aims. `auto` is minus the number
            of a Box's entries, and for options 0.3 times the logarithm of how many are allowed.
        policy_delay: the number of gradient steps of the critics for each one of the actor.
    """

    batch_size: int = 256
    max_grad_norm: float = math.inf
    tau: float = 0.01
    ent_coef: float | int | str = "auto_0.1"
    target_entropy: float | int | str = "auto"
    policy_delay: int = 2
