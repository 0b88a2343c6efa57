import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest

from discriminators import Gail
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError, MaskedOptionError
from hrl.external import Controller, PolicyServer
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options import OptionsWrapper
from hrl.rollouts import rollout
from hrl.transitions import Decisions
from planners import ActionRepeat
from tests.toys import Corridor, Counter, Guarded, always

SPACES = Counter.observation_space, Counter.action_space
CORRIDOR = Corridor.observation_space, Corridor.action_space
GUARDED = Guarded([[0, 1, 0], [1, 1]], lambda t: [t not in (3, 7), t == 3], danger=7, fallback=1)


def first_allowed(seen):
    return seen.mask.argmax(axis=1)


def play(server, env, limit=30):
    """A simulator's loop, which pauses after each tick and gives the actions so far."""
    episode, obs, actions, ended = server.start_episode(), env.reset()[0], [], False
    while not ended:
        actions.append(server.get_action(episode, obs))
        obs, reward, terminated, truncated, _ = env.step(actions[-1])
        for _ in range(2):
            server.log_reward(episode, reward / 2)
        if ended := terminated or truncated or len(actions) == limit:
            server.end_episode(episode, obs, truncated=not terminated)
        yield actions


@pytest.mark.parametrize("redecide", [False, True])
def test_interleaved_episodes_give_the_executors_records(redecide):
    server = PolicyServer(*SPACES, GUARDED, first_allowed, redecide_forced=redecide)
    feed, limits = server.feed(), [15, 9, 12]
    loops = [play(server, Counter(limit)) for limit in limits]
    for loop in [*loops, *np.random.default_rng(0).permutation(loops * 15)]:
        next(loop, None)
    records = Decisions.concatenate([step[0] for step in feed.collect(first_allowed, 1)])
    for stream, limit in enumerate(limits):
        env = OptionsWrapper(Counter(limit), GUARDED, redecide_forced=redecide)
        ours, theirs = records.take(records.stream == stream), rollout(env, first_allowed)[0]
        for name in [field.name for field in fields(Decisions)][1:]:
            np.testing.assert_array_equal(
                getattr(ours, name), getattr(theirs.decisions, name), name
            )
    assert records.aborted.any()
    assert records.forced.any()


def test_threads_do_not_mix_their_episodes_up():
    server = PolicyServer(*SPACES, GUARDED, first_allowed)
    expected = rollout(Counter(15), first_allowed, GUARDED)[0].trajectory.acts.tolist()
    with ThreadPoolExecutor(8) as pool:
        played = pool.map(lambda _: [*play(server, Counter(15))][-1], range(40))
        assert list(played) == [expected] * 40


def test_an_unknown_or_ended_episode_is_an_error():
    server, obs = PolicyServer(*SPACES, None, always(0)), np.zeros(2)
    episode = server.start_episode()
    with pytest.raises(InputError, match="no action yet"):
        server.log_reward(episode, 1)
    server.end_episode(episode, obs)
    server.start_episode()
    for name, message in [
        (episode, "has ended"),
        (7, "unknown"),
        ("x", "unknown"),
        ([], "unknown"),
    ]:
        for call, value in [
            (server.get_action, obs),
            (server.log_reward, 1),
            (server.end_episode, obs),
        ]:
            with pytest.raises(InputError, match=message):
                call(name, value)


def test_a_refused_call_leaves_the_episode_whole():
    choices = iter([0, 1, 0])
    planner = Guarded([[0], [1]], lambda tick: [True, False])
    server = PolicyServer(*SPACES, planner, lambda seen: [next(choices)])
    feed, episode = server.feed(), server.start_episode()
    server.get_action(episode, [1, 0])
    server.log_reward(episode, 2)
    with pytest.raises(InputError, match="expected a value in Box"):
        server.get_action(episode, [1, -1])
    with pytest.raises(InputError, match="finite"):
        server.log_reward(episode, np.nan)
    with pytest.raises(MaskedOptionError):
        server.get_action(episode, [1, 1])
    server.get_action(episode, [1, 1])
    server.end_episode(episode, [1, 2])
    records = Decisions.concatenate([step[0] for step in feed.collect(always(0), 1)])
    assert (records.obs[:, 1].tolist(), records.tick_rewards.tolist()) == ([0, 1], [2, 0])


@pytest.mark.parametrize("learner_class", [OptionsPPO, OptionsDQN])
def test_its_experience_trains_a_learner(learner_class):
    planner = ActionRepeat(Corridor.action_space, [1, 5])
    server = PolicyServer(*CORRIDOR, planner)
    learner = learner_class(env=(feed := server.feed()), n_steps=100, learning_rate=5e-3, seed=0)
    server.train_with(learner)
    for _ in range(10):
        while feed.queued < learner.n_steps:
            list(play(server, Corridor()))
        learner.learn(learner.n_steps, reset_num_timesteps=False)
    assert rollout(Corridor(), learner, planner, max_episode_ticks=20)[0].info["is_success"]


def test_the_adversarial_loop_waits_for_a_simulator_in_another_thread():
    server, stop = PolicyServer(*CORRIDOR, None), threading.Event()
    learner = OptionsPPO(env=server.feed(), n_steps=50, seed=0)
    server.train_with(learner)
    shown = Demonstrations([rollout(Corridor(), always(0))[0].trajectory], *CORRIDOR)
    trainer = AdversarialTrainer(learner, Gail(*CORRIDOR, steps=1, seed=0), shown)

    def simulate():
        while not stop.is_set():
            list(play(server, Corridor()))

    with ThreadPoolExecutor(1) as pool:
        simulation = pool.submit(simulate)
        try:
            assert list(trainer.rounds(3)) == [1, 2, 3]
        finally:
            stop.set()
        simulation.result()
    assert trainer.experience.num_decisions == learner.num_timesteps >= 150


def test_a_learner_gives_up_on_a_silent_simulator():
    learner = OptionsPPO(env=PolicyServer(*CORRIDOR, None).feed(patience_s=0.01))
    with pytest.raises(TimeoutError, match="no decision"):
        learner.learn(1)


@pytest.mark.parametrize(
    "wrong",
    [
        {"snapshot": "traffic"},
        {"snapshot": 3},
        {"snapshot": {"tick": 1}},
        {"snapshot": object()},
        {"snapshot": np.zeros(2)},
        {"snapshot": np.zeros((1, 1))},
        {"snapshot": np.zeros((2, 2))},
        {"truncated": "no"},
        {"truncated": None},
        {"obs": [1, np.inf]},
        {"obs": None},
        {"episode": False},
    ],
)
def test_a_wrong_argument_at_any_tick_leaves_no_trace(wrong):
    def records(is_disturbed):
        server = PolicyServer(*SPACES, GUARDED, first_allowed)
        feed, episode = server.feed(), server.start_episode()
        for tick in range(10):
            calls = [server.get_action] * ("truncated" not in wrong) + [server.end_episode] * (
                tick > 0
            )
            for call in calls * is_disturbed:
                with pytest.raises(InputError):
                    call(**{"episode": episode, "obs": [1, tick]} | wrong)
            server.get_action(episode, [1, tick])
            server.log_reward(episode, tick)
        server.end_episode(episode, [1, 10], truncated=True)
        return Decisions.concatenate([step[0] for step in feed.collect(first_allowed, 1)])

    disturbed = records(True)
    assert disturbed.tick_rewards.tolist() == list(range(10))
    assert disturbed == records(False)


@pytest.mark.parametrize(
    "wrong",
    [{"action_space": 3}, {"deterministic": "no"}, {"snapshot": np.zeros(1)}, {"gamma": 0.9}],
)
def test_a_controllers_wrong_setting_is_refused(wrong):
    spaces = {"observation_space": SPACES[0], "action_space": SPACES[1]}
    with pytest.raises(InputError):
        Controller(first_allowed, GUARDED, **spaces | wrong)
