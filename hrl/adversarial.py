"""The adversarial loop: collect, train the discriminator, relabel, update."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from stable_baselines3.common.type_aliases import MaybeCallback

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsLearner
from hrl.options.buffer import MixedBuffer
from hrl.protocols import DecisionRewardModel, Discriminator, RewardModel
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_range
from hrl.runtime.state import is_stateful

__all__ = ["AdversarialTrainer"]

_RANDOM_TICKS = 300  # in each env, for `random_share`


class AdversarialTrainer:
    """Trains a learner on a discriminator's reward, and the discriminator against the learner.

    Args:
        learner: with its env.
        discriminator: gives the reward. One without a method `update` stays as it is.
        demonstrations: what the discriminator takes for the expert.
        env_weight: how much of the env's own reward is added. By default it is not used.
        per_tick: a constant added to each tick's reward.
        buffer_size: how many of the policy's latest observations the discriminator draws from.
        random_share: how many of those draws come from a random policy instead. A cloned policy
            never stalls, so a discriminator that sees nothing else may come to pay for stalling.
        frozen: leave the discriminator as it is, even if it could learn.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "learner": "learner",
        "discriminator": "_discriminator_state",
        "experience": "experience",
    }

    def __init__(
        self,
        learner: OptionsLearner,
        discriminator: RewardModel | DecisionRewardModel,
        demonstrations: Demonstrations,
        *,
        env_weight: float = 0.0,
        per_tick: float = 0.0,
        buffer_size: int = 20_000,
        random_share: float = 0.0,
        frozen: bool = False,
    ) -> None:
        if not callable(discriminator) and not isinstance(discriminator, DecisionRewardModel):
            raise InputError(
                "expected a discriminator that is a callable of (obs, acts, next_obs, dones), "
                f"got a {type(discriminator).__name__}"
            )
        check_range("random_share", random_share, 0, 0.5)
        self.learner, self.discriminator = learner, discriminator
        self.demonstrations, self._frozen = demonstrations, frozen
        self.reward = TrainingReward(discriminator, env_weight, per_tick)
        self.experience = MixedBuffer(buffer_size, random_share, learner.seed)
        if learner.env is not None:
            observations, actions = learner.env.get_attr("low_level_spaces", 0)[0]
            demonstrations.check_spaces(observations, actions)
            self.experience._check_size(observations)

    @property
    def _discriminator_state(self) -> Any:
        return self.discriminator if is_stateful(self.discriminator) else None

    @_discriminator_state.setter
    def _discriminator_state(self, revived: Any) -> None:
        """It has been filled in where it stands."""

    def train(self, rounds: int, callback: MaybeCallback = None) -> None:
        for _ in self.rounds(rounds, callback):
            pass

    def rounds(self, rounds: int, callback: MaybeCallback = None) -> Iterator[int]:
        """Train, and pause after each round with its number, before its logs are written."""
        learner, timesteps = self.learner, self.learner._timesteps_of(rounds)
        learner.policy.inputs.fit(self.demonstrations.transitions.obs)
        learns = isinstance(self.discriminator, Discriminator) and not self._frozen
        if learns and rounds and self.experience.share and not len(self.experience.other):
            for decisions in learner.random_decisions(_RANDOM_TICKS * learner.n_envs):
                self.experience.other.add(decisions)
        collected = learner.rounds(timesteps, callback, reset_num_timesteps=False)
        for number, decisions in enumerate(collected, start=1):
            if learns:
                assert isinstance(self.discriminator, Discriminator)
                self.experience.add(decisions)
                figures = self.discriminator.update(self.demonstrations, self.experience)
                if not math.isfinite(figures.get("loss", 0.0)):
                    raise FloatingPointError("the discriminator's loss is not finite")
                for name, value in figures.items():
                    learner.logger.record(f"discriminator/{name}", value)
            learner.update(decisions, self.reward)
            yield number
