"""The tables for a paper: methods by metrics, paired differences, and trained-on by tested-on."""

from collections import Counter
from collections.abc import Mapping, Sequence

from experiments.console import say
from experiments.report.comparison.finished import Finished, is_same_sample
from experiments.report.comparison.formats import TESTED_ON, Entry, PaperTable, Row
from experiments.report.comparison.groups import group_runs, without_data
from experiments.report.comparison.places import SEEN, place_names
from experiments.report.comparison.summary import Summaries, summarize
from experiments.report.metrics import HEADLINE, style_of
from experiments.runs.intervals import Test, paired_difference
from hrl.errors import InputError
from hrl.runtime.checks import check_choice

Groups = Mapping[str, Sequence[Finished]]


def chosen_metrics(summaries: Summaries, wanted: Sequence[str] | None) -> list[str]:
    """Those `wanted`, or else the headline metrics that the runs have, or else all."""
    known = list(dict.fromkeys(metric for group in summaries.values() for metric in group))
    for metric in wanted or ():
        check_choice("a table's metric", metric, known)
    return list(dict.fromkeys(wanted or ())) or [one for one in HEADLINE if one in known] or known


def methods_table(groups: Groups, summaries: Summaries, metrics: Sequence[str]) -> PaperTable:
    """A row for each group. Bold marks the best mean, as rounded, of those with the same test."""
    tests, blocks = _by_test(groups), []
    for test, labels in tests.items():
        columns = [_column(metric, [summaries[name] for name in labels]) for metric in metrics]
        where = [test] * (len(tests) > 1)
        rows = zip(labels.items(), *columns, strict=True)
        blocks.append(
            [Row([label, *where, str(len(groups[name]))], cells) for (name, label), *cells in rows]
        )
    arrows = {1: " ↑", -1: " ↓", 0: ""}
    titles = [style.title + arrows[style.better] for style in map(style_of, metrics)]
    return PaperTable(["method", *[TESTED_ON] * (len(tests) > 1), "runs"], titles, metrics, blocks)


def differences_table(
    groups: Groups, metrics: Sequence[str], versus: str | None
) -> PaperTable | None:
    """One group less each other with the same test. Bold marks an interval that excludes 0.

    That one is the group whose name or `name=` is `versus`, or else the first. None if no two
    groups can be paired.
    """
    marked = [name for name, runs in groups.items() if versus in (None, name, runs[0].name)]
    if not marked:
        raise InputError(f"table.versus must be one of {', '.join(groups)}, got {versus!r}")
    tests, blocks = _by_test(groups), []
    for test, labels in tests.items():
        if (first := next((name for name in labels if name in marked), None)) is not None:
            where, others = [test] * (len(tests) > 1), [name for name in labels if name != first]
            rows = (
                Row(
                    [labels[first], labels[name], *where],
                    _differences(groups, first, name, metrics),
                )
                for name in others
            )
            blocks.append([row for row in rows if any(row.entries)])
    used = [n for n in range(len(metrics)) if any(r.entries[n] for rows in blocks for r in rows)]
    blocks = [
        [Row(r.labels, [r.entries[n] for n in used]) for r in rows] for rows in blocks if rows
    ]
    keys = [metrics[n] for n in used]
    titles = [style_of(key).title for key in keys]
    label_titles = ["method", "minus", *[TESTED_ON] * (len(tests) > 1)]
    return PaperTable(label_titles, titles, keys, blocks) if blocks else None


def matrix_table(runs: Sequence[Finished], metric: str) -> PaperTable | None:
    """One metric, with a row for each method and training data, and a column for each test.

    None if all runs were trained on the same data and tested on the same.
    """
    tests = place_names([run.tested_on for run in runs])
    trainings = place_names([run.trained_on for run in runs if run.trained_on is not None])
    if len(tests) < 2 and len(trainings) < 2:
        return None
    blocks, by_folder = [], {run.folder: run for run in runs}
    for method, own in group_runs([without_data(run) for run in runs], short=True).items():
        rows, own = [], [by_folder[run.folder] for run in own]
        for trained in dict.fromkeys(run.trained_on for run in own):
            cells = [[r for r in own if (r.trained_on, r.tested_on) == (trained, t)] for t in tests]
            found = (summarize(_one_of_each_seed(cell)).get(metric) for cell in cells)
            entries = [one and Entry(one.mean, style_of(metric).digits) for one in found]
            rows.append(Row([method, trainings[trained] if trained else "nothing"], entries))
        blocks.append(rows)
    titles = [f"{style_of(metric).title}, on {name}" for name in tests.values()]
    return PaperTable(["method", "trained on"], titles, list(tests.values()), blocks)


def _one_of_each_seed(runs: Sequence[Finished]) -> list[Finished]:
    """A training and an evaluation of it on the same test are in two groups, but in one cell."""
    return [r for n, r in enumerate(runs) if not any(is_same_sample(r, o) for o in runs[:n])]


def _by_test(groups: Groups) -> dict[str, dict[str, str]]:
    """By the name of each test, its groups with their labels, which need not repeat the test."""
    firsts = {group: runs[0] for group, runs in groups.items()}
    methods = group_runs([without_data(run) for run in firsts.values()], short=True)
    method_of = {run.folder: method for method, runs in methods.items() for run in runs}
    blocks = {}
    for place, test in place_names([run.tested_on for run in firsts.values()]).items():
        own = {
            group: method_of[run.folder] for group, run in firsts.items() if run.tested_on == place
        }
        uses = Counter(own.values())
        mark = f" {SEEN}" * place.is_seen
        blocks[test] = {
            group: one + mark if uses[one] == 1 else group for group, one in own.items()
        }
    return blocks


def _column(metric: str, summaries: Sequence[Mapping]) -> list[Entry | None]:
    _, digits, better = style_of(metric)
    means = [one[metric].mean if metric in one else None for one in summaries]
    ranks = [mean and better * round(mean.value, digits) for mean in means]
    known = [rank for rank in ranks if rank is not None]
    best = max(known) if better and len(set(known)) > 1 else None
    return [m and Entry(m, digits, rank == best) for m, rank in zip(means, ranks, strict=True)]


def _differences(
    groups: Groups, ours: str, theirs: str, metrics: Sequence[str]
) -> list[Entry | None]:
    entries: list[Entry | None] = []
    try:
        sides = [
            [Test.read(run.folder, run.metrics) for run in groups[name]] for name in (ours, theirs)
        ]
        for metric in metrics:
            # A divergence depends on its bins, so it supports no claim.
            found = None if metric.endswith("_jsd") else paired_difference(metric, *sides)
            low, high = (found and found.interval) or (0, 0)
            entries.append(found and Entry(found, style_of(metric).digits, low > 0 or high < 0))
    except (InputError, OSError, ValueError) as error:
        say(f"Note: {ours} is not paired with {theirs}: {error}")
        entries = []
    return entries
