import itertools

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from hrl.atari import atari_batch, game_id, game_ids, make_atari
from hrl.atari.games import was_hit
from hrl.errors import InputError
from hrl.options import OptionsWrapper
from planners.atari import MacroActions


@pytest.mark.parametrize(
    ("typed", "game"),
    [
        *((name, "pong") for name in ["pong", "Pong", " PONG", "ALE/Pong-v5", "atari_pong"]),
        *((name, "pong") for name in ["PongNoFrameskip-v4", "PongDeterministic-v4", "Pong-ram-v0"]),
        *((name, "jamesbond") for name in ["james_bond", "James Bond"]),
        *[("Ms. Pac-Man", "ms_pacman"), ("Q*bert", "qbert"), ("ALE/Pitfall2-v5", "pitfall2")],
    ],
)
def test_names_as_people_type_them(typed, game):
    assert game_id(typed) == game


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": "brekout"}, "nearest are breakout"),
        ({"game": "Combat"}, "one player"),
        ({"game": gym.Env()}, "skip frames twice"),
        ({"preset": "muzero"}, "deepmind, dreamer"),
        ({"frameskip": 2}, "frame_skip"),
        ({"sticky": 2}, "sticky"),
        ({"max_frames": None}, "0 for no cap"),
        ({"resize": "none", "size": 64}, "takes no size"),
        ({"grey": "no"}, "grey"),
        ({"ram_bytes": [128]}, "0 to 127"),
        *(({"ram_bits": bad}, "pairs") for bad in (3, [8, 1], [[8]], [[128, 1]], [[8, 9]])),
        ({"game": "alien", "hide_score": True}, "not in alien"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(InputError, match=message):
        make_atari(**{"game": "pong", **arguments})


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "PongDeterministic-v4", "PongNoFrameskip-v4"])
def test_frames_are_skipped_once_whatever_the_name(name):
    env = gym.make("hrl/Atari-v0", game=name)
    start = env.reset(seed=0)[1]["frames"]
    assert env.step(0)[4]["frames"] == start + 4


def test_ram_observations_are_the_latest_ram_and_no_maximum():
    env = make_atari("Freeway-ram-v4", stack=2)
    env.reset(seed=0)
    before, obs = env.unwrapped.ale.getRAM(), env.step(1)[0]
    np.testing.assert_array_equal(obs, [before, env.unwrapped.ale.getRAM()])
    some = make_atari("freeway", observation="ram", stack=1, ram_bytes=[108, 14])
    np.testing.assert_array_equal(some.reset(seed=0)[0], [before[[108, 14]]])


def test_some_bytes_show_only_their_lowest_bits():
    bits = [[8, 1], [56, 3], [13, 8]]
    env = make_atari(
        "Pong-ram-v4", stack=1, ram_bytes=[56, 49, 8, 13], ram_bits=bits, hide_score=True
    )
    env.reset(seed=0)
    ticks = [(env.step(0)[0][0], env.unwrapped.ale.getRAM()) for _ in range(150)]
    seen, ram = map(np.array, zip(*ticks, strict=True))
    assert (ram[:, 56].max() > 128, ram[-1, 13] > 0) == (True, True)
    np.testing.assert_array_equal(
        seen.T, [ram[:, 56] % 8, ram[:, 49], ram[:, 8] % 2, 0 * ram[:, 13]]
    )


def test_a_seed_decides_the_episode_whatever_was_played_before():
    env = make_atari("ms_pacman", sticky=0.25, observation="ram")

    def play(seed):
        return np.array([env.reset(seed=seed)[0], *(env.step(t % 9)[0] for t in range(150))])

    first, other, again = play(1), play(2), play(1)
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("observation", ["screen", "ram"])
@pytest.mark.parametrize(("game", "addresses"), [("pong", (13, 14)), ("freeway", (103,))])
def test_a_hidden_score_leaves_no_trace(game, addresses, observation):
    def play(env, score):
        env.reset(seed=0)
        for address in addresses:
            env.unwrapped.ale.setRAM(address, score)
        return np.array([env.step(1)[0] for _ in range(120)])

    for hide in (True, False):
        env = make_atari(game, observation=observation, hide_score=hide)
        assert (play(env, 0) == play(env, 0x11)).all() == hide


def test_a_hit_in_freeway_is_what_knocks_the_chicken_back():
    env = make_atari("freeway", observation="ram", stack=1)
    rams = [env.reset(seed=0)[0][0], *(env.step(1)[0][0] for _ in range(400))]
    hits = [was_hit("freeway", *pair) for pair in itertools.pairwise(rams)]
    rises = np.diff(np.array(rams, int)[:, 14])
    stumbles = np.flatnonzero((rises[1:] < 0) & (rises[1:] > -100) & (rises[:-1] >= 0))
    assert len(stumbles) >= 3
    assert all(any(hits[tick : tick + 2]) for tick in stumbles)
    assert all(rises[tick + 1] <= 0 for tick in np.flatnonzero(hits[:-1]))


def test_frames_are_saved_for_each_env_and_never_overwritten(tmp_path):
    for _ in range(2):
        batch = atari_batch("pong", 2, save_frames=tmp_path, render_mode="rgb_array")
        batch.reset(np.arange(2), [0, 1], [None, None])
        batch.step(np.array([1]), np.array([0]))
    assert len(list((tmp_path / "env_0").iterdir())) == 2
    saved = sorted((tmp_path / "env_1").iterdir())
    assert [file.name for file in saved] == [f"000000{n}.png" for n in range(4)]
    np.testing.assert_array_equal(Image.open(saved[-1]), batch.envs[1].render())


@pytest.mark.parametrize("part", range(4))
def test_every_game_steps_through_the_options_wrapper(part):
    assert len(game_ids()) >= 104
    for game in game_ids()[part::4]:
        env = make_atari(game, noops=2)
        env = OptionsWrapper(env, MacroActions(env.action_space))
        obs, start = env.reset(seed=0)
        obs, *_, info = env.step(np.flatnonzero(obs["mask"])[-1])
        assert env.observation_space.contains(obs), game
        assert info["frames"] - start["frames"] == 4 * info["ticks"] > 0, game
