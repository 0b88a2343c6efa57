"""`OptionGail`: GAIL that also sees which option runs."""

from typing import Any

import gymnasium as gym
import numpy as np

from discriminators.base import BatchPair
from discriminators.gail import Gail
from discriminators.networks import TickNet
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.networks.inputs import Inputs
from hrl.options import DecisionBuffer
from hrl.protocols import Array, LabellingPlanner, Planner
from hrl.settings import takes
from hrl.spaces import option_numbers
from hrl.transitions import Decisions, Trajectory, Transitions, some_episodes

_LABELLED_TICKS = 2000  # in a round, at least


@takes(Gail)
class OptionGail(Gail):
    """Option-GAIL (Jing et al. 2021): `Gail` on the state, the action and the option that runs.

    The policy's options are known. The expert's are labelled anew in each round, by the planner as
    it is then, so the labels follow options that go on learning. Unlike in the paper, the option of
    the tick before is no input: a policy that chooses an option again would be told apart by that.

    Given bare ticks, it labels each of them alone.

    Args:
        observation_space: the space of one observation.
        action_space: the space of one low-level action.
        planner: one that can label.
        net: keyword arguments for a `TickNet`.
        **settings: those of `Gail`.
    """

    _expert: Transitions

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        planner: Planner | None,
        net: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(planner, LabellingPlanner):
            raise InputError(
                "Option-GAIL expected a planner with a method label(trajectory); without one use "
                "discriminator=gail"
            )
        is_ours = isinstance(net, dict | None) and (net or {}).get("inputs") in (
            None,
            "state_action",
        )
        if not is_ours or np.any(settings.get("action_noise", 0)):
            raise InputError(
                "Option-GAIL reads the option together with the action, so it takes no "
                "action_noise, and no net but a TickNet with inputs=state_action"
            )
        actions = Inputs(action_space, standardize=False)
        joined = gym.spaces.Box(-np.inf, np.inf, (actions.shape[0] + len(planner.option_names),))
        super().__init__(observation_space, joined, net, **settings)
        self._actions, self._planner = (actions,), planner  # in a tuple, it stays on the CPU

    def update(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> dict[str, float]:
        """Label some of the expert's episodes, and then train as `Gail` does.

        Args:
            demonstrations: the expert's episodes.
            experience: the policy's recent decisions, with their ticks.
        """
        demonstrations.check_can_label()
        episodes = some_episodes(demonstrations.trajectories, _LABELLED_TICKS, self._rng)
        ticks = Transitions.concatenate([one.transitions() for one in episodes])
        self._expert = self._joined(ticks, np.concatenate(list(map(self._labels, episodes))))
        return super().update(demonstrations, experience)

    def tick_rewards(self, decisions: Decisions) -> Array:
        """The reward of each tick, given the option that really ran.

        Args:
            decisions: their records, with their ticks.
        """
        return super().forward(*self._of(decisions))

    def forward(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        return super().forward(*self._alone(Transitions(obs, acts, next_obs, dones)))

    def expert_logits(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        return super().expert_logits(*self._alone(Transitions(obs, acts, next_obs, dones)))

    def _batches(self, demonstrations: Demonstrations, experience: DecisionBuffer) -> BatchPair:
        assert isinstance(self.net, TickNet)
        self.net.fit(demonstrations.transitions.obs, self._expert.acts)
        size = min(self._batch_size, experience.num_decisions)
        sides = self._expert, self._of(experience.sample(size))
        expert, policy = (one.take(self._rng.integers(len(one.obs), size=size)) for one in sides)
        return self._batch(expert), self._batch(policy)

    def _labels(self, trajectory: Trajectory) -> Array:
        return option_numbers(self._planner.label(trajectory)[0])

    def _of(self, decisions: Decisions) -> Transitions:
        options = option_numbers(decisions.option).repeat(decisions.duration)
        return self._joined(decisions.transitions(), options)

    def _alone(self, ticks: Transitions) -> Transitions:
        alone = (
            Trajectory(np.array([before, after]), np.array([act]), bool(done))
            for before, act, after, done in zip(*ticks, strict=True)
        )
        return self._joined(ticks, np.concatenate(list(map(self._labels, alone))))

    def _joined(self, ticks: Transitions, options: Array) -> Transitions:
        hot = np.eye(len(self._planner.option_names), dtype=np.float32)[options]
        return ticks._replace(acts=np.hstack([self._actions[0](ticks.acts).numpy(), hot]))
