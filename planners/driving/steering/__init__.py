"""Lane options for the steering env: their controller, their shield, and a rule that uses them."""

__all__: list[str] = []
