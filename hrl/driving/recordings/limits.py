"""What no real data set exceeds. Beyond these a file is refused before it can fill the memory."""

TABLE_BYTES = 4 * 2**30  # unpacked
PACKING_RATIO = 200  # for a table that unpacks to more than `MAP_BYTES`
MAP_BYTES = 2**27
ROWS = 50_000_000
COORDINATE_M = 1e8
SPEED_MPS = 150.0
SIZE_M = 100.0
RECORDING_S = 86_400.0  # and so a track's too
TRACK_M = 1e6
ALL_TRACKS_M = 5e7  # of one recording
FRAME_RATES_HZ = (0.5, 1000.0)
