import numpy as np
import pytest

from hrl.atari import make_atari
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from hrl.policies.random import RandomPolicy
from hrl.rollouts import rollout
from planners.atari import FreewayExpert, Hold, LookAhead, MacroActions, PongExpert


def game(name, **settings):
    return make_atari(name, observation="ram", training=False, **settings)


def shielded(name, tail_ticks=4, **settings):
    env = game(name, with_state=True, **settings)
    return OptionsWrapper(env, MacroActions(env.action_space, shield=LookAhead(tail_ticks)))


def knock_backs(episode):
    rises = np.diff(episode.trajectory.obs[:, -1, 14].astype(int))
    return int(((rises < 0) & (rises > -100)).sum())


def up_if_allowed(situation):
    return (situation.mask * [3, 5, 1, 2, 4, 0.5, 2, 6, 0.5]).argmax(axis=1)


@pytest.mark.parametrize("one_hot", [False, True])
def test_only_the_legal_actions_are_offered(one_hot):
    env = game("freeway", actions="all", one_hot=one_hot)
    planner = MacroActions(env.action_space, [1, 3])
    wrapped = OptionsWrapper(env, planner)
    allowed = np.flatnonzero(wrapped.reset(seed=0)[0]["mask"])
    assert [planner.option_names[option] for option in allowed] == [
        f"{name} × {ticks}" for ticks in (1, 3) for name in ("NOOP", "UP", "DOWN")
    ]
    obs, *_, info = wrapped.step(allowed[4])
    assert (info["ticks"], *np.diff(obs["obs"][-2:, 14])) == (3, 4)


@pytest.mark.parametrize("name", ["freeway", "breakout"])
def test_looking_ahead_leaves_the_course_of_a_sticky_game_unchanged(name):
    env = shielded(name, tail_ticks=0, sticky=0.25)
    (episode,) = rollout(env, RandomPolicy(seed=0), seed=0, max_episode_ticks=100)
    plain = game(name, sticky=0.25)
    again = [plain.reset(seed=0)[0], *(plain.step(a)[0] for a in episode.trajectory.acts)]
    np.testing.assert_array_equal(episode.trajectory.obs, again)
    assert not episode.decisions.mask.all()


def test_the_shield_keeps_the_chicken_from_the_cars():
    env = game("freeway")
    limits = {"seed": 0, "max_episode_ticks": 200}
    (bold,) = rollout(env, up_if_allowed, MacroActions(env.action_space), **limits)
    (careful,) = rollout(shielded("freeway"), up_if_allowed, **limits)
    went_down = (careful.trajectory.acts == 2).sum()
    assert knock_backs(bold) > 10
    assert knock_backs(careful) <= went_down < 10
    assert careful.statistics["return"] >= max(bold.statistics["return"], 2)


@pytest.mark.parametrize(("name", "waits"), [("pong", 0), ("breakout", 1)])
def test_an_option_is_masked_exactly_if_it_would_lose_a_point_or_a_life(name, waits):
    env = shielded(name, tail_ticks=0)
    obs, info = env.reset(seed=0)
    lives, actions, masks, lost = info["lives"], env.env.action_space.n, [], False
    while not lost:
        masks.append(obs["mask"][waits::actions] & ~env.executor.forced)
        obs, reward, _, _, info = env.step(waits if obs["mask"][waits] else 0)
        lost = reward < 0 or info["lives"] < lives
    assert np.sum(np.equal(masks, 0), axis=0).tolist() == [1, 2, 4]


def test_a_sticky_slip_aborts_an_option_that_has_turned_unsafe():
    env = shielded("freeway", tail_ticks=0, sticky=0.9)
    (episode,) = rollout(env, RandomPolicy(seed=0), seed=0, max_episode_ticks=400)
    assert episode.decisions.aborted.any()


def test_mistakes_are_named():
    env = game("pong")
    with pytest.raises(InputError, match="with_state=True"):
        rollout(env, RandomPolicy(), MacroActions(env.action_space, shield=LookAhead()))
    with pytest.raises(InputError, match="plays freeway, not pong"):
        rollout(env, FreewayExpert())
    with pytest.raises(InputError, match="NOOP, FIRE"):
        rollout(env, Hold("UP"))


@pytest.mark.parametrize(
    ("name", "expert", "least", "settings"),
    [
        ("pong", PongExpert(), 15, {}),
        ("freeway", FreewayExpert(), 27, {"actions": "all", "one_hot": True}),
    ],
)
def test_the_experts_play_well(name, expert, least, settings):
    (episode,) = rollout(game(name, **settings), expert, seed=0)
    assert episode.info["score"] == episode.statistics["return"] >= least
