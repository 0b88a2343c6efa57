"""The parts of the pages that are specific to driving: comparisons, maps and traffic replays."""

__all__: list[str] = []
