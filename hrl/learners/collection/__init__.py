"""How a learner collects experience: the loop of rounds, the envs it accepts, its callbacks."""

__all__: list[str] = []
