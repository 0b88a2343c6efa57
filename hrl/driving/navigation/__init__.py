"""What a steering driver knows of the road: lanes as arrays, its route, and the others' lanes."""

__all__: list[str] = []
