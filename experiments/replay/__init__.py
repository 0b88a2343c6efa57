"""Playing the episodes of a stored test again, as they were or with a change.

`stored_test` opens a test, `selection` picks its episodes, `stages` plays them in the run's env,
`retaking` makes the choices, and `what_if` describes a change.
"""

__all__: list[str] = []
