"""The speed benchmarks of `hrl bench`, and the script that fills the manual's tables of results."""

from pathlib import Path

__all__: list[str] = []

IMITATION_PYTHON = Path(__file__).parents[2] / ".venv-imitation/bin/python"  # as `make` builds it
