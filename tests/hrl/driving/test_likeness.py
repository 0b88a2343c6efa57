import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import wasserstein_distance

from hrl.driving import evaluate_driving
from hrl.driving.recordings import read_tracks
from hrl.driving.scoring import likeness as measures
from hrl.driving.scoring.likeness import compare_samples, energy_score, pooled_distance
from hrl.driving.scoring.metrics import Drive, accel_jsd
from hrl.errors import InputError
from planners import Cruise, RandomPolicy, VelocityPlanner


def likeness(egos, humans):
    shares = measures.likeness(egos, humans)
    return {name: None if one is None else one.mean() for name, one in shares.items()}


def told_apart(egos, humans):
    return likeness(egos, humans)["told_apart"]


def smooth_speeds(seed, count=120):
    """Synthetic drivers, each with a wave of its own."""
    rng, seconds = np.random.default_rng(seed), np.arange(120) / 10
    waves = rng.uniform((5, 0.5, 0.3, 0), (9, 2, 1, 6), (count, 4))
    return [mean + size * np.sin(rate * seconds + phase) for mean, size, rate, phase in waves]


def staircase(speeds):
    """The same accelerations, each rounded to a multiple of 0.5 m/s²."""
    return speeds[0] + np.cumsum([0, *np.round(np.diff(speeds) * 20) / 20])


def test_a_staircase_that_the_binned_divergence_passes_is_caught():
    humans = smooth_speeds(0)
    stairs = [staircase(one) for one in humans]
    assert accel_jsd(*(np.diff(side).ravel() * 10 for side in (stairs, humans))) < 1e-9
    ours, others = likeness(stairs, humans), likeness(smooth_speeds(1), humans)
    assert ours["told_apart"] > 0.95
    assert ours["accel_w1_mps2"] == pytest.approx(0.5 / 4, abs=0.01)  # the mean rounding error
    assert ours["jerk_w1_mps3"] > 5 * others["jerk_w1_mps3"]
    assert others["told_apart"] == pytest.approx(0.5, abs=0.07)


def test_the_trees_cannot_win_by_knowing_a_vehicle():
    """Each holds a speed of its own, so a window gives its vehicle away and nothing else."""
    speeds = np.random.default_rng(0).permutation(240) / 10
    egos, humans = ([np.full(300, one) for one in side] for side in np.split(speeds, 2))
    assert told_apart(egos, humans) == pytest.approx(0.5, abs=0.1)


def test_too_few_episodes_give_no_accuracy():
    humans = smooth_speeds(0, 49)
    assert told_apart([staircase(one) for one in humans], humans) is None


def test_two_halves_of_real_humans_are_not_told_apart(ft):
    both = [read_tracks(ft / f"vehicle_tracks_{number:03}.csv") for number in (14, 15)]
    humans = [Drive.recorded(r, track).speed for r in both for track in r.egos]
    assert told_apart(humans[:-1:2], humans[1::2]) == pytest.approx(0.5, abs=0.05)


def test_the_distances_pool_the_ticks_and_never_span_two_episodes():
    ticks = np.arange(11)
    egos = [0.1 * ticks, 5 + 0.3 * ticks]  # half at 1 m/s², and half at 3
    found = likeness(egos, [0.01 * ticks**2] * 2)  # 0.1 to 1.9 m/s², with a jerk of 2 m/s³
    # The lower five are 0.1 to 0.9 against 1, and the upper five 1.1 to 1.9 against 3.
    assert found["accel_w1_mps2"] == pytest.approx((0.5 + 1.5) / 2)
    assert found["jerk_w1_mps3"] == pytest.approx(2)
    assert likeness([np.ones(2)] * 2, egos)["jerk_w1_mps3"] is None


SOME_TICKS = arrays(float, st.integers(1, 6), elements=st.integers(-9, 9).map(lambda n: n / 4))


@given(st.lists(st.tuples(SOME_TICKS, SOME_TICKS), min_size=1, max_size=5))
def test_the_mean_of_the_shares_is_scipys_distance(episodes):
    sides = list(zip(*episodes, strict=True))
    expected = wasserstein_distance(*map(np.concatenate, sides))
    assert pooled_distance(*sides).mean() == pytest.approx(expected, abs=1e-9)


def test_the_shares_spread_as_the_distance_does_over_other_episodes():
    """Each episode has a level of its own, so its ticks are far from independent."""
    rng = np.random.default_rng(0)

    def side(mean):
        return [rng.normal(rng.normal(mean), 0.3, n) for n in rng.integers(5, 40, 80)]

    shares = np.array([pooled_distance(side(1), side(0)) for _ in range(300)])
    errors = shares.std(axis=1, ddof=1) / np.sqrt(80)
    assert np.mean(abs(shares.mean(axis=1) - 1) < 1.99 * errors) == pytest.approx(0.95, abs=0.035)


@given(arrays(float, st.tuples(st.integers(3, 7), st.just(2)), elements=st.floats(-99, 99)))
def test_the_energy_score_is_its_formula(points):
    truth, *samples = points
    misses = [np.hypot(*(one - truth)) for one in samples]
    spreads = [np.hypot(*(a - b)) for a, b in itertools.permutations(samples, 2)]
    expected = np.mean(misses) - np.mean(spreads) / 2
    assert energy_score(np.array(samples), truth) == pytest.approx(expected, abs=1e-9)


def test_the_energy_score_is_least_for_the_right_spread():
    rng = np.random.default_rng(0)
    cases = rng.normal(size=(2000, 9, 2))
    means = [np.mean([energy_score(s * one[1:], one[0]) for one in cases]) for s in (0, 1, 2)]
    assert np.argmin(means) == 1


def test_a_sample_that_has_ended_stays_where_it_ended():
    human = np.column_stack([np.arange(101.0), np.zeros(101)])
    crashed, beside = human[:11], human + np.array([0, 3])
    found = compare_samples([crashed, beside], human)
    assert found["energy_score_10s_m"] == pytest.approx((90 + 3) / 2 - np.hypot(90, 3) / 2)
    assert found["min_ade_5s_m"] == 3
    assert compare_samples([crashed, beside], human[:100])["energy_score_10s_m"] is None


def test_the_samples_of_a_fixed_rule_score_its_plain_distance(roundabout):
    test = evaluate_driving([roundabout], Cruise(), samples=2)
    errors = [row["error_10s_all_m"] for row in test.rows]
    assert [row["energy_score_10s_m"] for row in test.rows] == pytest.approx(errors)
    assert test.metrics["energy_score_10s_m"] == pytest.approx(np.mean([*filter(None, errors)]))
    with pytest.raises(InputError, match="samples"):
        evaluate_driving([roundabout], Cruise(), samples=1)


def test_a_policy_is_tested_as_given_and_sampled_as_it_draws(roundabout):
    class Steady:
        def __call__(self, seen):
            return seen.mask.argmax(axis=1)

        def drawing(self, rng):
            return RandomPolicy(seed=rng.integers(99))

    def tested(**settings):
        return evaluate_driving(
            [roundabout], Steady(), VelocityPlanner(), max_ticks=120, **settings
        )

    plain, first, again, other = tested(), *(tested(samples=3, seed=n) for n in (0, 0, 1))
    assert plain.metrics.items() < first.metrics.items()
    assert first.metrics == again.metrics != other.metrics
