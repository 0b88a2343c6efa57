"""A policy as an ONNX graph: `graph` writes it with torch, and `runtime` runs it without."""

__all__: list[str] = []
