"""`hrl report`: finding runs, grouping them over their seeds, and writing a page and tables."""

__all__: list[str] = []
