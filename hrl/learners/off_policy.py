"""`OffPolicyLearner`: the replay buffer and the rounds that `OptionsDQN` and `OptionsSAC` share."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.type_aliases import GymEnv, TrainFreq, TrainFrequencyUnit

from hrl.demonstrations import Demonstrations
from hrl.demonstrations.replay import ExpertReplay
from hrl.errors import InputError
from hrl.learners.base import DecisionReward, Figures, OptionsLearner, mean_figures
from hrl.learners.collection.env_stepper import Step
from hrl.learners.storage.zip_file import File, read_pickle, write_pickle
from hrl.options import DecisionBuffer
from hrl.protocols import Array, Planner
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_choice, check_count, check_positive, check_range
from hrl.settings import takes
from hrl.settings.learners import OffPolicySettings
from hrl.spaces import Choices
from hrl.transitions import Decisions

_VALUES_SCORED_AT_ONCE = 100_000  # of the ticks' observations


@takes(OptionsLearner)
class OffPolicyLearner(OptionsLearner):
    """Base class of the learners that train on batches from a replay buffer.

    The buffer keeps each option's ticks. They are scored each time they are sampled, so a learned
    reward never goes stale. A subclass says in `_learn_from` what to do with one batch.

    Args:
        train_freq: Stable-Baselines3's name for `n_steps`, which makes no n-step returns here. It
            may also be a pair of a number and `"step"` or `"episode"`.
        optimize_memory_usage: ignored, since the buffer always stores each observation once.
        **settings: those of `OptionsLearner`.

    Attributes:
        replay_buffer: a `hrl.options.DecisionBuffer`.
    """

    replay_buffer: DecisionBuffer
    target_update_interval: int | None

    _STATE: ClassVar[dict[str, str]] = {**OptionsLearner._STATE, "replay_buffer": "replay_buffer"}

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        given: OffPolicySettings,
        *,
        train_freq: int | tuple[int, str] | None = None,
        optimize_memory_usage: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(policy, env, given, **settings)
        if train_freq is not None:
            self.train_freq = train_freq
        self.buffer_size, self.learning_starts = given.buffer_size, given.learning_starts
        self.gradient_steps, self.tau = given.gradient_steps, given.tau
        self._expert_replay: ExpertReplay | None = None

    @abstractmethod
    def _learn_from(self, batch: Decisions, rewards: Array) -> Figures:
        """Take one gradient step on decisions and their rewards, and return the figures to log."""

    @property
    def train_freq(self) -> Any:
        """The length of a round, as Stable-Baselines3's `TrainFreq`."""
        if self._episodes_per_round:
            return TrainFreq(self._episodes_per_round, TrainFrequencyUnit.EPISODE)
        return TrainFreq(self.n_steps, TrainFrequencyUnit.STEP)

    @train_freq.setter
    def train_freq(self, given: Any) -> None:
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        number, unit = given if is_pair else (given, "step")
        unit = unit.value if isinstance(unit, TrainFrequencyUnit) else unit
        check_count("train_freq", number)
        check_choice("the unit of train_freq", unit, ("step", "episode"))
        self.n_steps, self._episodes_per_round = (number, None) if unit == "step" else (1, number)

    def replay_expert(
        self, demonstrations: Demonstrations, planner: Planner | None, share: float
    ) -> None:
        """Fill a share of every later batch with the expert's decisions.

        They are scored like any others. So the critic learns the value of the expert's states
        before the policy can reach them. `save` does not store them: call this again after `load`.

        Args:
            demonstrations: the expert's trajectories. Without rewards of the env, they count as 0.
            planner: the env's planner, which labels them with options, or `None` if it has none.
            share: the share of each batch, at most 0.5. 0 ends it.
        """
        check_range("the expert's share of a batch", share, 0, 0.5)
        self._expert_replay = ExpertReplay(demonstrations, planner, share) if share else None

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Train on batches from the replay buffer, with the env's rewards that are stored in it.

        Args:
            gradient_steps: the number of batches.
            batch_size: how many decisions a batch has.

        Raises:
            InputError: if the replay buffer is empty.
        """
        check_count("gradient_steps", gradient_steps)
        check_count("batch_size", batch_size)
        if not (held := self.replay_buffer.num_decisions):
            raise InputError("the replay buffer is empty; call learn or load_replay_buffer first")
        if not self.policy.inputs.fitted:
            self.policy.inputs.fit(self.replay_buffer.sample(min(held, 10_000)).tick_obs)
        self._train_and_log(partial(self._replay, gradient_steps, batch_size, TrainingReward()))

    def save_replay_buffer(self, path: File) -> None:
        """Write the replay buffer to a pickle. `save` leaves it out by default.

        Args:
            path: a path, which gets `.pkl` if it has no suffix, or an open binary file.
        """
        write_pickle(path, self.replay_buffer)

    def load_replay_buffer(self, path: File, truncate_last_traj: bool = True) -> None:
        """Replace the replay buffer by one that `save_replay_buffer` wrote, which keeps its size.

        The file is a pickle, so load only what you trust.

        Args:
            path: a path or an open binary file.
            truncate_last_traj: ignored. In Stable-Baselines3 it concerns only hindsight replay.
        """
        buffer = read_pickle(path)
        if not isinstance(buffer, DecisionBuffer):
            kind = type(buffer).__name__
            raise InputError(
                f"expected the replay buffer of an {type(self).__name__}, got a {kind}"
            )
        seen = self.policy.observation_space
        buffer._check_holds(seen["obs"], seen["mask"])
        self.replay_buffer = buffer

    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        self.replay_buffer.add(decisions)
        steps = len(decisions) if self.gradient_steps == -1 else self.gradient_steps
        if self.num_timesteps < self.learning_starts or not steps:
            return {}
        return self._replay(steps, self.batch_size, reward)

    def _replay(self, steps: int, batch_size: int, reward: DecisionReward) -> dict[str, float]:
        """Take gradient steps on batches from the replay buffer, and return their mean figures."""
        figures = []
        for batch, rewards in self._scored_batches(steps, batch_size, reward):
            figures.append(self._learn_from(batch, rewards))
            self._n_updates += 1
        return mean_figures(figures)

    def _scored_batches(
        self, count: int, size: int, reward: DecisionReward
    ) -> Iterator[tuple[Decisions, Array]]:
        """Batches with their rewards. Small ones are scored several at a time, which is quicker."""
        while count:
            batches = [self._batch(size)]
            more = min(count - 1, _VALUES_SCORED_AT_ONCE // batches[0].tick_obs.size)
            batches += [self._batch(size) for _ in range(more)]
            rewards = reward(Decisions.concatenate(batches), self.gamma)
            yield from zip(batches, np.split(rewards, len(batches)), strict=True)
            count -= len(batches)

    def _batch(self, size: int) -> Decisions:
        buffer, expert = self.replay_buffer, self._expert_replay
        size = min(size, buffer.num_decisions)
        if expert is None or not (theirs := int(size * expert.share)):
            return buffer.sample(size)
        own = buffer.sample(size - theirs)
        allowed = own.mask.max(axis=0)  # the values of the others may never have been trained
        return Decisions.concatenate([own, expert.sample(theirs, allowed, self._rng)])

    def _check_settings(self) -> None:
        for name in "learning_starts", "target_update_interval":
            if isinstance(number := getattr(self, name), float) and number.is_integer():
                setattr(self, name, int(number))  # such as 1e4
        if isinstance(getattr(self, "action_space", None), Choices):
            raise InputError("only PPO chooses the parameters of options; use it, learner=ppo")
        check_count("gradient_steps", self.gradient_steps, least=-1)
        check_count("learning_starts", self.learning_starts, least=0)
        if self.target_update_interval is not None:
            check_count("target_update_interval", self.target_update_interval)
        check_positive("tau", self.tau)
        check_range("tau", self.tau, 0, 1)
        super()._check_settings()
        if self.env is not None:
            observations: Any = self.observation_space
            self.replay_buffer._check_size(observations["obs"])

    def _setup_model(self) -> None:
        if not hasattr(self, "replay_buffer"):  # as after `save(include=["replay_buffer"])`
            self.replay_buffer = DecisionBuffer(self.buffer_size)
        super()._setup_model()

    def _seed_generators(self, seed: int | None) -> None:
        super()._seed_generators(seed)
        self.replay_buffer.seed(int(self._rng.integers(2**63)))

    def _step_locals(self, step: Step, earlier: list[Decisions]) -> dict[str, Any]:
        return super()._step_locals(step, earlier) | {
            "buffer_actions": step.decisions.option,
            "replay_buffer": self.replay_buffer,
            "num_collected_steps": len(earlier) + 1,
        }

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_expert_replay"]


def with_one_round_length(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments without an `n_steps` of None. Beside `train_freq` it may only be SB3's 1."""
    if arguments.get("n_steps") is None:
        return {name: value for name, value in arguments.items() if name != "n_steps"}
    if arguments.get("train_freq") is not None and arguments["n_steps"] != 1:
        raise InputError(
            "n_steps is another name for train_freq here, so give one of them. There are no "
            "n-step returns: an option's return already spans its ticks"
        )
    return arguments
