"""How tables show each metric: its title, its digits, and which way is better."""

from typing import NamedTuple


class MetricStyle(NamedTuple):
    """A metric's column. `better` is 1 if more is better, −1 if less is, and 0 if neither is."""

    title: str
    digits: int = 3
    better: int = 0


_STYLES = {
    "arrival_rate": MetricStyle("arrival", 3, 1),
    "success_rate": MetricStyle("success", 3, 1),
    "collision_rate": MetricStyle("collision", 3, -1),
    "at_fault_collision_rate": MetricStyle("at fault", 3, -1),
    "blocking_collision_rate": MetricStyle("blocking", 3, -1),
    "unexplained_collision_rate": MetricStyle("unexplained", 3, -1),
    "offroad_rate": MetricStyle("off-road", 3, -1),
    "red_light_rate": MetricStyle("red light", 3, -1),
    "avoidable_red_light_rate": MetricStyle("avoidable red light", 3, -1),
    "human_red_light_rate": MetricStyle("the humans' red light", 3),
    "timeout_rate": MetricStyle("timeout", 3, -1),
    "distance_m": MetricStyle("distance, m", 1),
    "rwse_10s_all_m": MetricStyle("RWSE of all, m", 1, -1),
    "rwse_10s_m": MetricStyle("RWSE, m", 1, -1),
    "speed_error_mps": MetricStyle("speed error, m/s", 2, -1),
    "told_apart": MetricStyle("told apart", 3, -1),
    "accel_w1_mps2": MetricStyle("accel. W1, m/s²", 2, -1),
    "jerk_w1_mps3": MetricStyle("jerk W1, m/s³", 2, -1),
    "lateral_accel_w1_mps2": MetricStyle("lateral accel. W1, m/s²", 2, -1),
    "energy_score_10s_m": MetricStyle("energy score, m", 2, -1),
    "min_ade_5s_m": MetricStyle("least ADE, m", 2, -1),
    "accel_jsd": MetricStyle("accel. JSD", 3, -1),
    "lateral_accel_jsd": MetricStyle("lateral accel. JSD", 3, -1),
    "lane_offset_jsd": MetricStyle("offset JSD", 3, -1),
    "nearest_distance_jsd": MetricStyle("distance JSD", 3, -1),
    "ade_5s_m": MetricStyle("ADE, m", 2, -1),
    "lane_changes": MetricStyle("lane changes", 2),
    "human_lane_changes": MetricStyle("the humans' lane changes", 2),
    "waited_rate": MetricStyle("waited to enter", 3, -1),
    "wait_mean_s": MetricStyle("mean wait, s", 2, -1),
    "wait_max_s": MetricStyle("longest wait, s", 1, -1),
    "trip_time_ratio": MetricStyle("trip time ratio", 2),
    "same_order_rate": MetricStyle("same order", 3, 1),
    "vehicles_mean": MetricStyle("vehicles on the road", 1),
    "egos_left_out": MetricStyle("left out", 0),
    "hard_brake_rate": MetricStyle("hard braking", 3, -1),
    "fallback_rate": MetricStyle("fallback", 3, -1),
    "normalized_score": MetricStyle("normalised score", 2, 1),
    "random_options_score": MetricStyle("score of random options", 2),
    "return_mean": MetricStyle("return", 1, 1),
    "option_boundary_f1": MetricStyle("boundary F1", 3, 1),
    "option_accuracy": MetricStyle("ticks with the right skill", 3, 1),
    "option_ticks_mean": MetricStyle("ticks of an option", 1),
    "option_share_most": MetricStyle("share of the most used option", 2),
    "ticks_mean": MetricStyle("ticks of an episode", 1),
    "kiloticks_to_recover": MetricStyle("thousand ticks to recover", 1, -1),
    "solved": MetricStyle("share of seeds solved", 2, 1),
    "kiloticks_to_solve": MetricStyle("thousand ticks to solve", 1, -1),
    "expert_return_mean": MetricStyle("the expert's return", 1),
    "random_return_mean": MetricStyle("a random policy's return", 1),
    "random_options_return_mean": MetricStyle("return of random options", 1),
    "episodes": MetricStyle("episodes", 0),
}

HEADLINE = (
    *("collision_rate", "at_fault_collision_rate", "blocking_collision_rate", "arrival_rate"),
    *("offroad_rate", "told_apart", "accel_w1_mps2", "jerk_w1_mps3", "energy_score_10s_m"),
    *("red_light_rate", "ade_5s_m", "rwse_10s_all_m"),
    *("normalized_score", "random_options_score", "return_mean"),
)


def style_of(metric: str) -> MetricStyle:
    """A user's own metric is shown under its key, and no value of it counts as the best."""
    return _STYLES.get(metric, MetricStyle(metric))
