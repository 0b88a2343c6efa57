"""Small envs for testing learners and options, such as `hrl/Rooms-v0`. `gym.make` makes them."""

__all__: list[str] = []
