"""The driving benchmark: `recordings`, `simulator`, `observations`, `env` and `evaluation`."""
