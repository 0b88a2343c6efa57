"""The driving envs, shields and evaluators still give the results that `tests/golden.py` stored."""

import numpy as np
import pytest

from tests.golden import FILE, SCENARIOS, results_of


@pytest.fixture(scope="module")
def stored():
    with np.load(FILE) as file:
        return dict(file)


def differences(name, table, expected):
    """A line for each column of a table that differs by more than rounding."""
    if (len(table), table.dtype.names) != (len(expected), expected.dtype.names):
        columns = set(table.dtype.names) ^ set(expected.dtype.names)
        yield f"{name}: {len(table)} rows, and {len(expected)} are stored. In only one: {columns}"
    rows = min(len(table), len(expected))
    for column in sorted({*table.dtype.names} & {*expected.dtype.names}):
        now, then = table[column][:rows], expected[column][:rows]
        if now.dtype.kind == then.dtype.kind == "f":
            same = np.isclose(now, then, rtol=1e-5, atol=1e-5, equal_nan=True)
        else:
            same = now.astype(bytes) == then.astype(bytes)
        if not same.all():
            row = same.argmin()
            label = expected["name"][row].decode() if "name" in expected.dtype.names else row
            yield f"{name}: {column}[{label}] is {now[row]}, and {then[row]} is stored"


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_gives_its_stored_results(stored, scenario):
    tables = results_of(scenario)
    assert tables.keys() == {name for name in stored if name.startswith(f"{scenario}/")}
    lines = [line for name in tables for line in differences(name, tables[name], stored[name])]
    assert not lines, "\n".join(lines)


@pytest.mark.parametrize(
    ("env", "own_outcomes"), [("speed", []), ("shared", []), ("steering", [b"offroad"])]
)
def test_the_scenarios_reach_every_ending_and_abort_and_fall_back(stored, env, own_outcomes):
    def values(table, column):
        names = [name for name in stored if name.startswith(env) and name.endswith(table)]
        return {value for name in names for value in stored[name][column].tolist()}

    assert values("/rows", "outcome") == {b"arrived", b"collision", b"timeout", *own_outcomes}
    assert values("/decisions", "aborted") == values("/decisions", "forced") == {0, 1}
