"""TEMP alias of `hrl.driving.simulator.replay`."""

from hrl.driving.simulator.replay import replay_tables

write_script = replay_tables  # TEMP alias
