"""Options, shields and rule-based drivers for `hrl.driving`."""

__all__: list[str] = []
