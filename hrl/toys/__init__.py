"""Toy envs for testing learners: `hrl/Doors-v0` and `hrl/TwoGoals-v0`, made by `gym.make`."""

__all__: list[str] = []
