"""A policy as an ONNX graph: `graph` writes it with torch, and `runtime` runs it without."""
