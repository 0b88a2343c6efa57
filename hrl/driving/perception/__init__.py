"""The observations of a driving policy: `Observer` and the features that it computes."""

__all__: list[str] = []
