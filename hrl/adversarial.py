"""`AdversarialTrainer`: the loop of adversarial imitation learning, as in GAIL and SHAIL."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from stable_baselines3.common.type_aliases import MaybeCallback

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsLearner
from hrl.options.mixed_buffer import MixedBuffer
from hrl.protocols import DecisionRewardModel, Discriminator, OptionLearner, RewardModel
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_range
from hrl.runtime.state import is_stateful
from hrl.settings import takes
from hrl.settings.training import TrainerSettings

__all__ = ["AdversarialTrainer"]

_RANDOM_TICKS = 300  # in each env, for `random_share`


@takes(TrainerSettings)
class AdversarialTrainer:
    """Trains a learner on a discriminator's reward, and the discriminator against the learner.

    This is the loop of GAIL (Ho and Ermon 2016), with options as in SHAIL (Jamgochian et al. 2023).
    One round has these steps:

    1. The learner collects `n_steps` decisions from each env, and they join `experience`.
    2. The discriminator learns to tell the demonstrations from `experience`.
    3. The learner trains on the reward of the updated discriminator. A tick earns

            r = the discriminator's reward + env_weight · the env's reward + per_tick

        and a decision earns Σ γᵏ rₖ over its ticks. A discriminator such as `Airl` scores whole
        decisions, and its score is added to that sum.

    The learner's logger gets the learner's own figures and, under `discriminator/`, whatever the
    discriminator's `update` returns. `Gail` and `Airl` return these means over their batches:

    | figure | meaning |
    | --- | --- |
    | `discriminator/loss` | the objective for one sample, without penalties |
    | `discriminator/accuracy` | the share told correctly; at 0.5 the policy passes for the expert |
    | `discriminator/expert_logit` | the mean logit of the expert's samples; high means expert |
    | `discriminator/policy_logit` | the mean logit of the policy's samples |

    Args:
        learner: an `OptionsPPO`, `OptionsDQN` or `OptionsSAC`, with its env.
        discriminator: the reward model. One without a method `update` is not trained.
        demonstrations: the expert's trajectories. They also set the statistics that standardise
            the policy's observations, unless those are set already.
        frozen: do not train the discriminator, even if it could learn.
        option_learner: trains the options themselves in step 3, on the same reward.
        **settings: those of `TrainerSettings`.

    Attributes:
        reward: the `TrainingReward` on which the learner trains.
        experience: the buffer of the policy's latest and earlier decisions, and of random ones.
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
        frozen: bool = False,
        option_learner: OptionLearner | None = None,
        **settings: Any,
    ) -> None:
        given = TrainerSettings(**settings)
        if not callable(discriminator) and not isinstance(discriminator, DecisionRewardModel):
            raise InputError(
                "expected a discriminator that is a callable of (obs, acts, next_obs, dones), "
                f"got a {type(discriminator).__name__}"
            )
        check_range("random_share", given.random_share, 0, 0.5)
        check_range("past_share", given.past_share, 0, 0.9 - given.random_share + 1e-9)
        self.learner, self.discriminator = learner, discriminator
        self.demonstrations, self._frozen = demonstrations, frozen
        self.option_learner = option_learner
        if is_stateful(option_learner):
            self._STATE = self._STATE | {"option_learner": "option_learner"}  # type: ignore[misc]
        self.reward = TrainingReward(discriminator, given.env_weight, given.per_tick)
        self.experience = MixedBuffer(
            given.buffer_size, given.random_share, learner.seed, given.past_share
        )
        if learner.env is not None:
            observations, actions = learner.env.get_attr("low_level_spaces", 0)[0]
            demonstrations.check_spaces(observations, actions)
            self.experience._check_size(observations)

    @property
    def _discriminator_state(self) -> Any:
        """The discriminator, if it has a state for a checkpoint."""
        return self.discriminator if is_stateful(self.discriminator) else None

    @_discriminator_state.setter
    def _discriminator_state(self, revived: Any) -> None:
        """Does nothing, since `revive` has filled in the discriminator in place."""

    def train(self, rounds: int, callback: MaybeCallback = None) -> None:
        """Train for a number of rounds. Another call continues the training.

        Args:
            rounds: how many rounds.
            callback: Stable-Baselines3 callbacks for the learner.
        """
        for _ in self.rounds(rounds, callback):
            pass

    def rounds(self, rounds: int, callback: MaybeCallback = None) -> Iterator[int]:
        """Train as `train` does, but pause after each round, for example to evaluate or to save.

        Args:
            rounds: how many rounds.
            callback: Stable-Baselines3 callbacks for the learner.

        Yields:
            The round's number, counted from 1 in each call. Its log is not yet written, so the
                caller can add figures to it.

        Raises:
            FloatingPointError: if the discriminator's loss or the policy's gradient is not finite.
        """
        learner, timesteps = self.learner, self.learner._timesteps_of(rounds)
        learner.policy.inputs.fit(self.demonstrations.transitions.obs)
        learns = isinstance(self.discriminator, Discriminator) and not self._frozen
        if learns and rounds and self.experience.share and not len(self.experience.other):
            for decisions in learner.random_decisions(_RANDOM_TICKS * learner.n_envs):
                self.experience.other.add(decisions)
        collected = learner.rounds(timesteps, callback, reset_num_timesteps=False)
        for number, decisions in enumerate(collected, start=1):
            if learns:
                self.experience.add(decisions)
                self._update_discriminator()
            if self.option_learner is not None:
                self.option_learner.update(decisions, self.reward)
            learner.update(decisions, self.reward)
            yield number

    def _update_discriminator(self) -> None:
        assert isinstance(self.discriminator, Discriminator)
        figures = self.discriminator.update(self.demonstrations, self.experience)
        if not math.isfinite(figures.get("loss", 0.0)):
            raise FloatingPointError("the discriminator's loss is not finite")
        for name, value in figures.items():
            self.learner.logger.record(f"discriminator/{name}", value)
