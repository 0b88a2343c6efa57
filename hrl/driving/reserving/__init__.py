"""Reservations, by which the vehicles of `Traffic` keep clear of one another."""

__all__: list[str] = []
