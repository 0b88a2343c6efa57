"""Recorded and synthetic traffic, as immutable arrays."""

from hrl.driving.recordings.discovery import find_map, find_track_files
from hrl.driving.recordings.formats import TableFormat, read_column_map
from hrl.driving.recordings.reader import TrackTable, read_table, read_tracks
from hrl.driving.recordings.recording import Recording, RoadMap
from hrl.driving.recordings.synthetic import synthetic_roundabout
from hrl.driving.roads.lanelet2 import read_map

__all__ = [
    "Recording",
    "RoadMap",
    "TableFormat",
    "TrackTable",
    "find_map",
    "find_track_files",
    "read_column_map",
    "read_map",
    "read_table",
    "read_tracks",
    "synthetic_roundabout",
]
