"""Audit each reward, print a line for it, and at the end the table of the manual."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from discriminators.audit import audit
from docs.benchmarks import planted
from docs.benchmarks.planted.domains import DOMAINS, GAMMA, sound
from docs.benchmarks.planted.faults import FAULTS
from docs.benchmarks.planted.held_out import HELD_OUT

_SOUND_KINDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=planted.__doc__)
    parser.add_argument("tracks", type=Path)
    parser.add_argument("--seed", type=int, default=300, help="the audit was developed with others")
    parser.add_argument("--each", type=int, default=5, help="rewards of each kind in each domain")
    parser.add_argument("--domains", nargs="+", default=list(DOMAINS), choices=DOMAINS)
    parser.add_argument("--kinds", nargs="+", default=[*FAULTS, *HELD_OUT, "sound"])
    parser.add_argument("--csv", type=Path, help="a file for a row on each reward")
    given, rows = parser.parse_args(), []
    for name in given.domains:
        domain = DOMAINS[name](given.tracks, given.seed)
        for kind in given.kinds:
            for number in range(4 * given.each if kind == "sound" else given.each):
                rng = np.random.default_rng([given.seed, number, *kind.encode()])
                reward, right = sound(domain, number + given.seed, rng), None
                if kind != "sound":
                    plant, right = (FAULTS | HELD_OUT)[kind]
                    if (reward := plant(domain, reward, rng)) is None:
                        continue
                found = audit(reward, domain.evidence, gamma=GAMMA, seed=int(rng.integers(2**31)))
                assert found.untrained is not None
                problems = [one.key for one in found.findings if one.level == "problem"]
                row = {"domain": name, "kind": kind, "problems": len(problems)}
                row |= {"named": right in problems, "named first": problems[:1] == [right]}
                row |= {"alarm": bool(problems), "keys": " ".join(problems)}
                row |= {"untrained ranks": "ranks" in [one.key for one in found.untrained.findings]}
                rows.append(row)
                print(name, kind, (number + given.seed) % _SOUND_KINDS, row["keys"], sep=" | ")
    table = pd.DataFrame(rows)
    if given.csv:
        table.to_csv(given.csv, index=False)
    sums = table.groupby("kind", sort=False)[["named", "named first", "alarm"]].sum()
    print(sums.assign(rewards=table.groupby("kind").size()).to_string())
    print(f"Of {len(table)} untrained networks, {table['untrained ranks'].sum()} pass the ranking")


if __name__ == "__main__":
    main()
