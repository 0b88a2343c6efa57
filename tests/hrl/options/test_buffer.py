import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hrl.errors import InputError
from hrl.options import DecisionBuffer, GymBatch, OptionsExecutor, OptionsWrapper, TickBuffer
from hrl.runtime.state import capture, revive
from hrl.transitions import Decisions
from tests.toys import Counter, Guarded


def steps_of(streams, count, seed):
    """Steps of random subsets of counters, whose episode numbers tell all ticks apart."""
    rng, envs = np.random.default_rng(seed), [Counter(limit=7) for _ in range(streams)]
    for index, env in enumerate(envs):
        env.episode = 1000 * index
    executor = OptionsExecutor(GymBatch(envs), Guarded([[0], [1, 0, 1], [0, 2]]))
    executor.reset()
    for _ in range(count):
        rows = np.flatnonzero(rng.random(streams) < 0.7)
        if len(rows):
            decisions = executor.step(rng.choice(3, len(rows), p=[0.4, 0.5, 0.1]), rows)
            if decisions.ended.any():
                executor.reset(rows[decisions.ended])
            yield decisions


def as_set(ticks):
    return set(map(tuple, np.column_stack(ticks).tolist()))


@given(st.integers(4, 80), st.integers(1, 4), st.integers(1, 9), st.integers(0, 999))
def test_it_holds_exactly_the_latest_ticks_and_decisions(capacity, streams, together, seed):
    buffer, steps = DecisionBuffer(capacity, seed), list(steps_of(streams, 40, seed))
    for end in range(together, len(steps), together):
        buffer.add(Decisions.concatenate(steps[end - together : end]))
        added = Decisions.concatenate(steps[:end])
        latest = added.transitions().take(slice(-len(buffer), None))
        assert as_set(buffer.sample_ll(len(buffer))) == as_set(latest)

        whole = np.flatnonzero(added.first_tick >= len(added.tick_obs) - len(buffer))
        assert buffer.num_decisions == len(whole) > 0
        drawn, expected = buffer.sample(len(whole)), added.take(whole)
        drawn, expected = (d.take(np.lexsort(d.obs.T)) for d in (drawn, expected))
        np.testing.assert_equal(vars(drawn), vars(expected))


def test_an_observation_is_stored_once():
    env = OptionsWrapper(Counter(), Guarded([[0] * 5]), buffer_size=101)
    env.reset(seed=0)
    for _ in range(20):
        env.step(0)
    assert sorted(env.sample_ll(100).obs[:, 1]) == list(range(100))
    with pytest.raises(InputError, match="at most the 100 ticks held, got 101"):
        env.sample_ll(101)


def test_a_checkpoint_leaves_out_the_unused_room_and_the_buffer_goes_on():
    steps, (buffer, twin) = list(steps_of(2, 80, seed=0)), (DecisionBuffer(100) for _ in range(2))
    buffer.add(first := steps.pop(0))
    state = capture(buffer)
    assert state["ticks"]["columns"]["acts"]["shape"] == first.tick_acts.shape
    revive(state, twin)
    for decisions in steps:
        for one in buffer, twin:
            one.add(decisions)
        np.testing.assert_equal(*(vars(one.sample(one.num_decisions)) for one in (buffer, twin)))


@given(st.integers(10, 80), st.integers(0, 999))
def test_blanking_the_inner_ticks_spares_the_ends_of_every_decision(capacity, seed):
    buffer, twin = (DecisionBuffer(capacity, seed=0) for _ in range(2))
    for decisions in steps_of(3, 25, seed):
        for one in buffer, twin:
            one.add(decisions)
        twin._blank_inner_ticks()
        whole, blank = (one.sample(one.num_decisions) for one in (buffer, twin))
        np.testing.assert_equal((whole.obs, whole.next_obs), (blank.obs, blank.next_obs))
        assert not np.delete(blank.tick_obs, blank.first_tick, axis=0).any()


def test_no_transition_spans_a_reset_and_done_means_terminated():
    buffer = TickBuffer(1000, seed=0)
    for decisions in steps_of(3, 60, seed=0):
        buffer.add(decisions)
    obs, acts, next_obs, dones = buffer.sample_ll(len(buffer))
    assert (next_obs - obs == [0, 1]).all()
    assert (dones == (acts == 2)).all()
    assert dones.any()
    assert ((next_obs[:, 1] == 7) & ~dones).any()


def test_draws_are_seeded_and_uniform():
    def draws(seed):
        buffer = TickBuffer(1000, seed)
        for decisions in steps_of(2, 10, seed=0):
            buffer.add(decisions)
        return np.concatenate([buffer.sample_ll(5).obs for _ in range(2000)]), len(buffer)

    first, held = draws(1)
    assert (first == draws(1)[0]).all()
    assert (first != draws(2)[0]).any()
    counts = np.unique(first, axis=0, return_counts=True)[1]
    assert len(counts) == held
    np.testing.assert_allclose(counts, 10_000 / held, rtol=0.2)


def test_an_option_longer_than_the_buffer_is_refused():
    env = OptionsWrapper(Counter(), Guarded([[0] * 5]), buffer_size=4)
    env.reset()
    with pytest.raises(InputError, match="buffer of 4 observations, got one of 5 ticks"):
        env.step(0)
