import numpy as np
import pytest

from hrl.errors import InputError
from hrl.external import Controller
from hrl.learners import OptionsPPO
from hrl.options import OptionsWrapper, SubprocessBatch
from hrl.policies.random import RandomPolicy, held_actions, with_noise
from hrl.rollouts import rollout
from planners import ActionSequences, ClosedLoopOptions, Option
from tests.foreign_envs import ACTIONS, Obedient, listed
from tests.toys import always


def controllers(actions, **settings):
    options = [
        Option(str(action), act=lambda obs, action=action: action, is_done=lambda obs: True)
        for action in actions
    ]
    return ClosedLoopOptions(options, **settings)


def in_turn(situation):
    return (situation.obs[:, 0] % 2).astype(int)


@pytest.mark.parametrize("closed_loop", [False, True])
@pytest.mark.parametrize("kind", ACTIONS)
def test_options_give_the_env_its_own_kind_of_action(kind, closed_loop):
    env, (space, actions) = Obedient(kind), ACTIONS[kind]
    sequences = ActionSequences(space, [[action] for action in actions])
    planner = controllers(actions) if closed_loop else sequences
    (episode,) = rollout(env, in_turn, planner)
    assert episode.info["got"] == listed(actions * 2)

    controller = Controller(in_turn, planner, env.observation_space, space)
    assert listed([controller([tick]) for tick in range(2)]) == listed(actions)

    labeller = controllers(actions, action_space=space) if closed_loop else sequences
    assert labeller.label(episode.trajectory)[0].tolist() == [0, 1, 0, 1]


def test_nested_actions_cross_to_a_worker():
    actions, batch = ACTIONS["nested"][1], SubprocessBatch([lambda: Obedient("nested")] * 2, 1)
    episodes = rollout(batch, in_turn, controllers(actions), episodes=2)
    batch.close()
    assert [episode.info["got"] for episode in episodes] == [listed(actions * 2)] * 2


@pytest.mark.parametrize("kind", ACTIONS)
def test_flat_policies_keep_to_the_space(kind):
    env = OptionsWrapper(Obedient(kind), None)
    held = held_actions(env.low_level_spaces[1]).values()
    noisy = with_noise(RandomPolicy(env.low_level_spaces[1], seed=0), env.action_space, 0.5)
    for policy in (noisy, *held):
        assert len(rollout(env, policy)[0].info["got"]) == 4
    env.reset()
    env.action_space.seed(0)
    assert env.step(env.action_space.sample())[-1]["ticks"] == 1


def test_a_flat_policys_choices_count_from_zero():
    (episode,) = rollout(Obedient("several"), lambda seen: [[1, 2]])
    assert episode.info["got"][0] == [0, 7]


@pytest.mark.parametrize(
    ("kind", "action", "message"),
    [
        ("dict", {"gear": 0, "pedal": [0]}, "the action at gear: expected a value in Discrete"),
        ("dict", {"gear": 1}, "a dict with the keys"),
        ("pair", (0.5, 1), "expected an action in Tuple"),
        ("shifted", 0.5, "expected actions in Discrete"),
        ("number", "left", "expected actions in Box"),
    ],
)
def test_a_controllers_wrong_action_is_refused(kind, action, message):
    with pytest.raises(InputError, match=message):
        rollout(Obedient(kind), always(0), controllers([action]))


@pytest.mark.parametrize(
    ("kind", "choice"), [("several", [2, 0]), ("switches", [0.5, 1]), ("number", np.nan)]
)
def test_a_flat_policys_wrong_choice_is_refused(kind, choice):
    with pytest.raises(InputError, match="expected choices in"):
        rollout(Obedient(kind), lambda seen: [choice])


def test_what_nested_actions_cannot_do_is_refused():
    with pytest.raises(InputError, match=r"got Dict.*planner"):
        OptionsPPO(env=OptionsWrapper(Obedient(), None))
    planner = controllers(ACTIONS["dict"][1])
    with pytest.raises(InputError, match="action_space"):
        planner.label(rollout(Obedient(), in_turn, planner)[0].trajectory)
