"""The speed benchmarks of `hrl bench`, and the script that fills the manual's tables of results."""

__all__: list[str] = []
