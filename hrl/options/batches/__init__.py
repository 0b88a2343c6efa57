"""Gymnasium envs as a `BatchedEnv`, in this process or in workers."""

__all__: list[str] = []
