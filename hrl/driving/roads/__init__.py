"""Road maps: the `RoadMap` type, the reader of Lanelet2 files, and projection to UTM.

This package knows nothing of traffic. `hrl.driving.recordings` exports `RoadMap` and `read_map`.
"""

__all__: list[str] = []
