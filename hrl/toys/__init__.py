"""Small tasks that test a learner. They are made by their Gymnasium ids."""

__all__: list[str] = []
