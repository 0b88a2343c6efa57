"""The parts of `report.html` for any Gymnasium env: returns, and frames that the env renders."""

__all__: list[str] = []
