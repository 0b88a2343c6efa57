"""The output of `hrl report`: statistics over groups of runs, as a page and as tables."""

__all__: list[str] = []
