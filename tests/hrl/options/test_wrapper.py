import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_checker import check_env

from hrl.errors import InputError, MaskedOptionError
from hrl.external import Controller
from hrl.options import OptionsWrapper
from hrl.rewards import tick_by_tick
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.toys import Counter, Guarded, Payer, always


def started(planner, *args, env=None, **settings):
    wrapper = OptionsWrapper(env or Counter(), planner, *args, **settings)
    wrapper.reset(seed=0)
    return wrapper


def test_the_envs_reward_is_discounted_within_an_option():
    obs, reward, terminated, truncated, info = started(Guarded([[0, 0, 0]]), gamma=0.5).step(0)
    assert reward == 1 + 0.5 * 2 + 0.25 * 3
    assert (obs["obs"][1], info["ticks"], info["tick"], terminated, truncated) == (3, 3, 3, 0, 0)


def test_a_reward_model_replaces_it():
    def model(obs, acts, next_obs, dones):
        return 100 * dones + 10 * acts + next_obs[:, 1] - obs[:, 1]

    assert started(Guarded([[1, 2, 0]]), model, gamma=0.5).step(0)[1] == 11 + 0.5 * 121


def test_a_reward_model_may_be_written_for_one_tick():
    model = tick_by_tick(lambda obs, action, next_obs, done: 10.0 if done else next_obs[1])
    assert started(Guarded([[0, 0, 2]]), model, gamma=1.0).step(0)[1] == 1 + 2 + 10


@pytest.mark.parametrize(
    ("actions", "limit", "ending"),
    [
        ([0, 2, 0], None, (True, False)),
        ([0, 0, 0], 2, (False, True)),
        ([0, 2, 0], 2, (True, False)),
    ],
)
def test_an_episodes_end_stops_the_option_and_keeps_its_kind(actions, limit, ending):
    env = started(Guarded([actions]), env=Counter(limit))
    _, _, terminated, truncated, info = env.step(0)
    assert (terminated, truncated) == ending
    assert info["decision"].transitions().dones.tolist() == [False, terminated]
    with pytest.raises(InputError, match=r"expected reset\(\).*got a step .* after its end"):
        env.step(0)


def test_a_plan_that_turns_infeasible_is_aborted_but_always_runs_one_tick():
    env = started(Guarded([[0] * 4], danger=2))
    infos = [env.step(0)[-1] for _ in range(2)]
    assert [(info["ticks"], info["aborted"]) for info in infos] == [(2, True), (4, False)]


@pytest.mark.parametrize(("redecide", "ticks"), [(False, 4), (True, 1)])
def test_the_fallback_is_offered_alone_and_is_not_aborted(redecide, ticks):
    planner = Guarded([[0], [1] * 4], allowed=lambda tick: [tick > 0, False], danger=2, fallback=1)
    env = OptionsWrapper(Counter(), planner, redecide_forced=redecide)
    obs, info = env.reset()
    assert obs["mask"].tolist() == env.action_masks().tolist() == [0, 1]
    assert info["only_fallback"]
    info = env.step(1)[-1]
    assert (info["ticks"], info["fallback"], info["aborted"]) == (ticks, True, False)
    assert not info["only_fallback"]


def test_a_masked_choice_is_named_and_does_not_run():
    env = started(Guarded([[0], [1, 1]], allowed=lambda tick: [True, False]))
    with pytest.raises(MaskedOptionError, match=r"option 1 \(1 × 2\) is masked"):
        env.step(1)
    assert env.unwrapped.tick == 0


@pytest.mark.parametrize(("allowed", "runs"), [([1, 1, 1, 0], 0), ([0, 1, 1, 0], 2)])
def test_a_substitute_is_counted_and_is_itself_allowed(allowed, runs):
    env = started(Guarded([[0], [1], [0], [2]], lambda tick: allowed), on_infeasible="fallback")
    info = env.step(3)[-1]
    assert info["decision"].option == [runs]
    assert info["substituted"]
    assert env.executor.substitutions == 1


def test_every_tick_can_be_rendered():
    env = started(Guarded([[0, 0, 0]]), env=Counter(render_mode="rgb_array"), render_ticks=True)
    assert [frame[0, 0, 0] for frame in env.step(0)[-1]["frames"]] == [1, 2, 3]


@pytest.mark.parametrize("choice", [-1, 1, 0.5, [0, 0]])
def test_a_choice_that_is_no_option_is_refused(choice):
    with pytest.raises(InputError, match=r"expected .* got"):
        started(Guarded([[0]])).step(choice)


def test_a_mask_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match=r"mask of shape \(1, 2\).*got \(1, 3\)"):
        started(Guarded([[0], [1]], allowed=lambda tick: [1, 1, 1]))


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("start", np.zeros((1, 0)), r"none of them empty.*shape \(1, 0\)"),
        ("act", np.zeros((1, 2)), r"actions of shape \(1,\).*got \(1, 2\)"),
        ("status", 0, r"statuses of shape \(1,\).*got \(\)"),
    ],
)
def test_a_planners_wrong_answer_is_refused(method, answer, message):
    planner = Guarded([[0]])
    setattr(planner, method, lambda *_: answer)
    with pytest.raises(InputError, match=message):
        started(planner).step(0)


def test_something_that_is_no_planner_is_refused():
    with pytest.raises(InputError, match="got a list without option_names"):
        OptionsWrapper(Counter(), [[0, 1]])


def test_a_non_finite_reward_of_the_env_is_refused():
    with pytest.raises(InputError, match="the env to give finite rewards, got inf"):
        started(None, env=Payer([np.inf])).step(0)


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1", "Pendulum-v1"])
def test_it_passes_sb3s_checker_on_other_peoples_envs(name):
    env = gym.make(name)
    actions = [-2, 0, 2] if name == "Pendulum-v1" else None
    wrapper = OptionsWrapper(env, ActionRepeat(env.action_space, [1, 3], actions=actions))
    check_env(wrapper, warn=False)
    assert gym.make(wrapper.spec).action_space == wrapper.action_space
    assert wrapper.reset(seed=0)[0] in wrapper.observation_space


def controller_of(policy, planner):
    return Controller(policy, planner, Counter.observation_space, Counter.action_space)


def test_a_controller_acts_as_the_executor_does():
    def policy(seen):
        return seen.mask.argmax(axis=1)

    planner = Guarded(
        [[0, 1, 0], [1, 1]], lambda t: [t not in (3, 7), t == 3], danger=7, fallback=1
    )
    (episode,) = rollout(Counter(limit=15), policy, planner)
    controller = controller_of(policy, planner)
    assert [controller(obs) for obs in episode.trajectory.obs[:-1]] == list(episode.trajectory.acts)
    assert episode.decisions.aborted.any()
    assert episode.decisions.forced.any()


def test_a_controller_cannot_be_made_to_act_without_its_mask():
    def tamperer(seen):
        seen.mask[:] = True
        return [1]

    planner = Guarded([[0], [1]], allowed=lambda tick: [True, False])
    with pytest.raises(MaskedOptionError):
        controller_of(tamperer, planner)(np.zeros(2))
    with pytest.raises(InputError, match="got a dict"):
        controller_of(always(1), planner)({"obs": np.zeros(2), "mask": np.ones(2)})
