"""Traffic recordings: readers for track files, and three synthetic roads.

A track file goes through these modules, in the order in which `reader.read_table` calls them:

1. `formats` recognises the data set by the header, and knows its columns and units.
2. `table_file` decodes the CSV or Parquet file into columns of numbers and labels.
3. `levelx` adds what levelX's data sets keep in their meta files.
4. `cleaning` mends the rows and resamples them to 10 Hz, which gives a `recording.Recording`.
5. `plausibility` finds speeds, headings or a map that contradict the positions.

Along the way, `notes` counts what was irregular and `limits` bounds what is accepted. Before it,
`discovery` finds a folder's track files and map, by the conventions in `file_names`, and `loading`
reads all that a path names. `synthetic`, `synthetic_lanes` and `synthetic_town`, whose map is in
`town_map`, generate recordings without any file, and `random_trips` one for any map.

`scenarios` finds and reads the scenarios of `waymo` and `argoverse`, which bring their own maps.
Their rows go through `scenario_tracks`, which shares its steps with `cleaning`. `arrays_of` turns
the result into arrays for a cache. `editing` changes what the road users of any recording do.
"""

from hrl.driving.recordings.discovery import find_map, find_track_files
from hrl.driving.recordings.editing import edit_recording
from hrl.driving.recordings.formats import TableFormat, read_column_map
from hrl.driving.recordings.random_trips import random_trips
from hrl.driving.recordings.reader import TrackTable, read_table, read_tracks
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.scenarios import Scenario, find_scenarios, read_scenario
from hrl.driving.recordings.synthetic import synthetic_roundabout
from hrl.driving.recordings.synthetic_lanes import synthetic_highway
from hrl.driving.recordings.synthetic_town import synthetic_town
from hrl.driving.roads.lanelet2 import read_map
from hrl.driving.roads.road_map import RoadMap

__all__ = [
    "Recording",
    "RoadMap",
    "Scenario",
    "TableFormat",
    "TrackTable",
    "edit_recording",
    "find_map",
    "find_scenarios",
    "find_track_files",
    "random_trips",
    "read_column_map",
    "read_map",
    "read_scenario",
    "read_table",
    "read_tracks",
    "synthetic_highway",
    "synthetic_roundabout",
    "synthetic_town",
]
