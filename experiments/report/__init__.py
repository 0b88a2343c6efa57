"""Self-contained HTML pages: of a test, of an audit, and of several runs."""

__all__: list[str] = []
