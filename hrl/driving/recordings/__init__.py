"""Recorded and synthetic traffic, as immutable arrays."""

from hrl.driving.recordings.maps import find_map, read_map
from hrl.driving.recordings.recording import Recording, RoadMap
from hrl.driving.recordings.synthetic import synthetic_roundabout
from hrl.driving.recordings.tables import find_track_files, read_tracks

__all__ = [
    "Recording",
    "RoadMap",
    "find_map",
    "find_track_files",
    "read_map",
    "read_tracks",
    "synthetic_roundabout",
]
