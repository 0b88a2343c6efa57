"""The settings of cloning and of `AdversarialTrainer`. Commands change them, so none is frozen."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class CloningSettings:
    """The settings of `OptionsLearner.clone`.

    Args:
        learning_rate: the learning rate of the first step of cloning. It falls linearly to 0.
        lasting_weight: the weight with which the cloning loss joins every later update.
        prioritized: while cloning, draw the decisions that the policy gets wrong more often, and
            weigh them less. The loss stays the same on average, and is learned sooner if most
            decisions are easy. It has no effect on a policy with memory.
    """

    learning_rate: float = 2e-3
    lasting_weight: float = 0.0
    prioritized: bool = False


@dataclass(kw_only=True)
class OptionCriticSettings:
    """The settings of `planners.learned.OptionCritic`.

    Args:
        learning_rate: Adam's step size for the options.
        critic_learning_rate: that for their critic.
        switch_cost: how much better the policy's other choices must be for an option to end, in
            standard deviations of the ticks' advantages. Raise it for longer options.
        ent_coef: the weight of the entropy of the options' actions and endings.
        anchor: the weight of a divergence from the options as they were at the start.
        gae_lambda: λ of generalised advantage estimation, which applies once a tick.
        n_epochs: how many times an update goes through the round.
        batch_size: about how many ticks a minibatch has.
    """

    learning_rate: float = 1e-3
    critic_learning_rate: float = 3e-3
    switch_cost: float = 0.05
    ent_coef: float = 0.01
    anchor: float = 0.0
    gae_lambda: float = 0.9
    n_epochs: int = 4
    batch_size: int = 256


@dataclass(kw_only=True)
class RewardSettings:
    """What is added to the discriminator's reward in training.

    Args:
        env_weight: the weight of the env's own reward.
        per_tick: a constant for each tick. A negative one is a cost of time.
    """

    env_weight: float = 0.0
    per_tick: float = 0.0


@dataclass(kw_only=True)
class ExperienceSettings:
    """Where the discriminator's samples of the policy come from.

    Args:
        buffer_size: how many of the policy's latest observations the discriminator draws from.
        random_share: the share of those draws, at most 0.5, that come from a random policy, which
            is recorded once before the first round. A cloned policy never stalls, so a
            discriminator that sees nothing else may come to pay for stalling.
        past_share: the share of those draws that come from all earlier rounds. The discriminator
            then goes on punishing the faults that the policy has lost, as a reward must on which
            a new policy is to be trained. The two shares may add up to 0.9.
    """

    buffer_size: int = 20_000
    random_share: float = 0.0
    past_share: float = 0.0


@dataclass(kw_only=True)
class TrainerSettings(ExperienceSettings, RewardSettings):
    """The settings of `AdversarialTrainer`. The config has them under `reward` and `train`."""
