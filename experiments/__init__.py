"""The `hrl` command line. To read a training from top to bottom, start in `commands/train.py`."""

__all__: list[str] = []
