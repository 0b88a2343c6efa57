"""The audit, measured on rewards with planted faults and on sound ones.

    python -m docs.benchmarks.planted TRACKS [--seed N] [--each N] [--domains ...]

`TRACKS` is the folder of INTERACTION's roundabout FT. `domains` has the envs and their sound
rewards, and `faults` and `held_out` what is planted in them.
"""
