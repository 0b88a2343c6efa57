"""`select_episodes`: the episodes that some numbers, or a condition on `episodes.csv`, name."""

import re
from numbers import Integral
from typing import Any

import pandas as pd

from experiments.report.failures import CAUSES, LEAD_UPS
from hrl.errors import InputError

_WORDS = (*CAUSES, *LEAD_UPS, "arrived", "collision")  # that a test may happen not to have
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|(?<![\w.])[^\W\d]\w*""")  # a quotation or a word
_EXAMPLE = 'such as "outcome == collision and ticks > 50"'


def select_episodes(table: pd.DataFrame, wanted: Any) -> list[int]:
    """The numbers of the episodes, each once. `wanted` is a number, some numbers or a condition."""
    if isinstance(wanted, str):
        return _matching(table, wanted)
    numbers = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if not numbers or any(isinstance(n, bool) or not isinstance(n, Integral) for n in numbers):
        raise InputError(
            f"episodes must be a number, a list of numbers, or a condition {_EXAMPLE}; "
            f"got {wanted!r}"
        )
    if wrong := [number for number in numbers if not 0 <= number < len(table)]:
        raise InputError(f"episodes names {wrong[0]}, but the test's are 0 to {len(table) - 1}")
    return list(dict.fromkeys(map(int, numbers)))


def _matching(table: pd.DataFrame, condition: str) -> list[int]:
    """The condition is one of pandas' queries, in which a word of the table needs no quotes."""
    texts = table.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()
    words = {one: repr(one) for one in (*texts, *_WORDS) if isinstance(one, str)}
    words |= {"true": "True", "false": "False"} | {name: f"`{name}`" for name in table}
    query = _TOKEN.sub(lambda found: words.get(found[0], found[0]), condition)
    try:
        found = table.eval(query, engine="python", local_dict={}, global_dict={})
    except pd.errors.UndefinedVariableError as error:
        raise InputError(
            f"episodes: {str(error).split()[1]} is neither a column of episodes.csv nor a value "
            f"that this test has. The columns are {', '.join(table.columns)}"
        ) from None
    except Exception as error:
        raise InputError(
            f"episodes: cannot read the condition {condition!r} ({error}); expected one {_EXAMPLE}"
        ) from None
    if not isinstance(found, pd.Series) or not pd.api.types.is_bool_dtype(found):
        raise InputError(f"episodes: {condition!r} is no condition; expected one {_EXAMPLE}")
    if not found.any():
        raise InputError(f"no episode of the {len(table):,} meets the condition {condition!r}")
    return table.index[found].tolist()
