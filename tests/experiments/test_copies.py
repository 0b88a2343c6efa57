"""Finding recordings that hold the same traffic."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.tasks.data.copies import Outline, find_copies
from hrl.driving.recordings import Recording


def copies(recordings):
    return find_copies(list(map(Outline.of, recordings)))


def traffic(starts, window=(0, 9999), shift=0):
    """Car `n` drives in lane `n` for 30 ticks from `starts[n]`. Only the window is kept."""
    car, age = np.divmod(np.arange(30 * len(starts)), 30)
    frame = np.asarray(starts)[car] + age
    rows = {"track_id": car, "frame": frame + shift, "x": age / 2, "y": 4.0 * car}
    rows |= dict.fromkeys(("heading", "speed", "length", "width"), np.ones(len(car)))
    kept = (window[0] <= frame) & (frame < window[1])
    return Recording.from_rows(0, {name: column[kept] for name, column in rows.items()})


@settings(max_examples=40)
@given(st.integers(0, 200), st.integers(45, 300), st.integers(-999, 999))
def test_a_stretch_of_a_recording_is_a_copy_whatever_its_frames_are_called(start, ticks, shift):
    starts = 10 * np.arange(40)
    assert copies([traffic(starts), traffic(starts, (start, start + ticks), shift)]) == [(0, 1)]


def test_the_same_tracks_at_other_intervals_are_no_copy():
    assert copies([traffic(10 * np.arange(40)), traffic(11 * np.arange(40))]) == []
