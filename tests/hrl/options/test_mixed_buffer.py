import numpy as np

from hrl.options.mixed_buffer import MixedBuffer
from hrl.runtime.state import capture, revive
from tests.toys import decisions_of


def filled(buffer, rounds):
    """Each round has 100 decisions, whose action is the round's number."""
    for number in rounds:
        buffer.add(decisions_of([2] * 100, tick_acts=np.full(200, number)))
    return buffer


def test_the_past_share_is_spread_evenly_over_all_rounds():
    buffer = filled(MixedBuffer(3000, 0.0, seed=0, past_share=0.5), range(100))
    latest, past = buffer.sample(800).tick_acts[::2].reshape(2, 400)
    assert latest.min() >= 85  # 3,000 observations hold at most 15 rounds
    np.testing.assert_allclose(np.bincount(past // 25) / 400, 0.25, atol=0.07)


def test_the_past_comes_back_from_a_checkpoint():
    def new():
        return MixedBuffer(500, 0.0, seed=0, past_share=0.5)

    whole = filled(new(), range(20))
    resumed = filled(revive(capture(filled(new(), range(10))), new()), range(10, 20))
    assert resumed.sample(50) == whole.sample(50)
