"""`parse_scenario`: the fields of Waymo's `Scenario` protocol buffer that hrl reads."""

from functools import cache
from typing import Any

from hrl.errors import InputError
from hrl.runtime.checks import import_extra

# A field is its name, its number and its type. A star marks one that repeats.
# Waymo's lines repeat a point with a single x, y and z. Here they have a single `Points`, in which
# those repeat. The parser then merges the points into columns, which spares an object for each.
_MESSAGES = {
    "Scenario": "timestamps_seconds 1 *double, tracks 2 *Track, scenario_id 5 bytes, "
    "dynamic_map_states 7 *Step, map_features 8 *Feature",
    "Track": "id 1 int32, object_type 2 int32, states 3 *State",
    "State": "x 2 double, y 3 double, z 4 double, length 5 float, width 6 float, "
    "heading 8 float, vx 9 float, vy 10 float, valid 11 bool",
    "Step": "lane_states 1 *Signal",
    "Signal": "lane 1 int64, state 2 int32, stop_point 3 Points",
    "Points": "x 1 *double, y 2 *double, z 3 *double",
    "Feature": "id 1 int64, lane 3 Lane, road_line 4 Line, road_edge 5 Line, "
    "stop_sign 7 StopSign, crosswalk 8 Polygon, driveway 10 Polygon",
    "Lane": "speed_limit_mph 1 double, type 2 int32, points 8 Points, entry_lanes 9 *int64, "
    "exit_lanes 10 *int64, left_neighbors 11 *Neighbor, right_neighbors 12 *Neighbor",
    "Neighbor": "feature_id 1 int64, self_start_index 2 int32, self_end_index 3 int32, "
    "neighbor_start_index 4 int32, neighbor_end_index 5 int32, boundaries 6 *Boundary",
    "Boundary": "lane_start_index 1 int32, lane_end_index 2 int32, boundary_type 4 int32",
    "Line": "points 2 Points",
    "Polygon": "points 1 Points",
    "StopSign": "lane 1 *int64",
}
_EXAMPLE_KEY = b"state/current/x"


def parse_scenario(data: bytes) -> Any:
    """Parse a record, or raise an `InputError` if it is no scenario with tracks."""
    scenario = _scenario_class()()
    try:
        scenario.ParseFromString(data)
    except import_extra("google.protobuf.message", "waymo").DecodeError:
        scenario.Clear()
    if scenario.tracks:
        return scenario
    if _EXAMPLE_KEY in data:
        raise InputError(
            "it is in the tf_example form of Waymo Open Motion, which has no lane graph; "
            "use the files in the data set's folder scenario instead"
        )
    raise InputError("it is no Scenario of Waymo Open Motion, or one without tracks")


@cache
def _scenario_class() -> Any:
    descriptors, pools, factory = (
        import_extra(f"google.protobuf.{name}", "waymo")
        for name in ("descriptor_pb2", "descriptor_pool", "message_factory")
    )
    file, field = descriptors.FileDescriptorProto(name="waymo"), descriptors.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for key, number, declared in map(str.split, fields.split(",")):
            kind = declared.lstrip("*")
            label = field.LABEL_OPTIONAL if kind == declared else field.LABEL_REPEATED
            one = message.field.add(name=key, number=int(number), label=label)
            if kind in _MESSAGES:
                one.type, one.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                one.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = pools.DescriptorPool()
    pool.Add(file)
    return factory.GetMessageClass(pool.FindMessageTypeByName("Scenario"))
