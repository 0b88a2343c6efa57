"""The keys of the config groups `policy` and `learner`."""

import math
from dataclasses import dataclass, field

from experiments.config.schema.target import TargetConfig


@dataclass(kw_only=True)
class NetworkConfig:
    """The keys that a policy's network and a discriminator's share.

    Attributes:
        encoder: `auto`, `mlp`, `set`, `cnn`, or the import path of your own model.
        hidden: the widths of the layers after the encoder.
        item_hidden: the widths of the layers for each item of a set or a list.
    """

    encoder: str = "auto"
    hidden: list[int] = field(default_factory=lambda: [64, 64])
    item_hidden: list[int] = field(default_factory=lambda: [32, 32])


@dataclass(kw_only=True)
class PolicyConfig(NetworkConfig):
    """`policy=network`: the arguments of `hrl.learners.OptionsPolicy`.

    Attributes:
        memory: the width of an LSTM, for PPO; 0 for none.
        model: for PPO, the import path of a whole network of your own, with its value head.
        ordered: test with the mean option, not the likeliest; null leaves it to the planner.
    """

    memory: int = 0
    model: str | None = None
    ordered: bool | None = None


@dataclass(kw_only=True)
class ScaledPolicyConfig(PolicyConfig):
    """`policy=steering_network`: PPO's network for continuous actions of different sizes.

    Attributes:
        action_units: a typical size of each entry of an action, in which the network counts.
    """

    action_units: list[float] | None = None


@dataclass(kw_only=True)
class RuleConfig(TargetConfig):
    """`policy=cruise`, `shielded_cruise` or `idm`: a driver that needs no training.

    Attributes:
        speed_mps: the speed that it aims for, in m/s.
    """

    speed_mps: float = 6.0


@dataclass(kw_only=True)
class LaneFollowerConfig(TargetConfig):
    """`policy=lane_follower`: the arguments of `planners.LaneFollower`.

    Attributes:
        speed_mps: its highest speed, in m/s.
        limit_share: the share of the speed limit that it keeps to.
        lateral_mps2: the lateral acceleration that it accepts in a bend, in m/s².
        line_mps: its speed at a stop or yield line, in m/s.
        headway_s: the time gap that it keeps to its leader, in s.
        accel_mps2: its hardest speeding up, in m/s².
    """

    speed_mps: float = 20.0
    limit_share: float = 0.7
    lateral_mps2: float = 3.8
    line_mps: float = 4.2
    headway_s: float = 1.3
    accel_mps2: float = 1.0


@dataclass(kw_only=True)
class LearnerConfig(TargetConfig):
    """The keys that all learners share. Each learner gives the missing defaults.

    Attributes:
        learning_rate: the step size of the optimiser.
        anneal: lower the learning rate linearly to 0 over the training.
        n_steps: decisions to collect from each env in a round.
        batch_size: decisions in a gradient step.
        gamma: the discount for one tick.
        max_grad_norm: gradients are clipped to this norm.
    """

    learning_rate: float = 1e-3
    anneal: bool = False
    n_steps: int
    batch_size: int
    gamma: float = 0.99
    max_grad_norm: float


@dataclass(kw_only=True)
class PpoConfig(LearnerConfig):
    """`learner=ppo`: the arguments of `hrl.learners.OptionsPPO`.

    Attributes:
        n_epochs: passes over each round's decisions.
        gae_lambda: the λ of generalised advantage estimation, applied once a decision.
        clip_range: the probability ratio is clipped to within this of 1.
        ent_coef: the weight of the entropy bonus.
        vf_coef: the weight of the value loss.
    """

    n_steps: int = 64
    batch_size: int = 256
    max_grad_norm: float = 0.5
    n_epochs: int = 4
    gae_lambda: float = 0.95
    clip_range: float = 0.2
    ent_coef: float = 0.01
    vf_coef: float = 0.5


@dataclass(kw_only=True)
class OffPolicyConfig(LearnerConfig):
    """The keys that the learners with a replay buffer share.

    Attributes:
        gradient_steps: gradient steps in each round.
        buffer_size: the capacity of the replay buffer, in low-level observations.
        learning_starts: decisions to collect before the first gradient step.
        tau: the share of the online network that the target network takes on after each step.
    """

    n_steps: int = 8
    gradient_steps: int = 8
    buffer_size: int = 200_000
    learning_starts: int = 200
    tau: float


@dataclass(kw_only=True)
class DqnConfig(OffPolicyConfig):
    """`learner=dqn`: the arguments of `hrl.learners.OptionsDQN`.

    Attributes:
        exploration_initial_eps: the chance of a random choice at the start.
        exploration_final_eps: the chance of a random choice once it has stopped falling.
        exploration_fraction: the share of the training over which that chance falls.
    """

    batch_size: int = 128
    max_grad_norm: float = 10.0
    tau: float = 0.02
    exploration_initial_eps: float = 1.0
    exploration_final_eps: float = 0.05
    exploration_fraction: float = 0.3


@dataclass(kw_only=True)
class SacConfig(OffPolicyConfig):
    """`learner=sac`: the arguments of `hrl.learners.OptionsSAC`.

    Attributes:
        ent_coef: the weight of the entropy; `auto_0.1` learns it from a start of 0.1.
        target_entropy: the entropy in nats that a learned weight aims for, or `auto`.
        policy_delay: gradient steps of the critics for each one of the actor.
    """

    batch_size: int = 256
    max_grad_norm: float = math.inf
    tau: float = 0.01
    ent_coef: float | int | str = "auto_0.1"
    target_entropy: float | int | str = "auto"
    policy_delay: int = 2
