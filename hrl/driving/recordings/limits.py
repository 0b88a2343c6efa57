"""Upper limits on track files, which no real data set exceeds.

A file beyond them is refused before it can fill the memory.
"""

from hrl.driving.roads.road_map import MAX_COORDINATE_M

TABLE_BYTES = 4 * 2**30  # after decompression
# A gzip file may unpack to `UNPACKED_BYTES`, or to `PACKING_RATIO` times its size if that is more.
UNPACKED_BYTES, PACKING_RATIO = 2**27, 200
ROWS = 50_000_000
COORDINATE_M = MAX_COORDINATE_M
SPEED_MPS = 150.0
SIZE_M = 100.0  # a road user's length or width
RECORDING_S = 86_400.0
TRACK_M = 1e6  # the distance that one track covers
ALL_TRACKS_M = 5e7  # the distance that all tracks of a recording cover
FRAME_RATES_HZ = (0.5, 1000.0)  # the lowest and the highest
