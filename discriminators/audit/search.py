"""The search for exploits: policies that earn more than the expert, and yet fail.

It is the cross-entropy method (Rubinstein 1999) on small linear policies. That goes by the ranks of
the returns alone, so it needs no tuning to a reward's scale.
"""

from collections.abc import Sequence

import numpy as np

from discriminators.audit.earnings import Earnings
from discriminators.audit.episodes import Evidence, driven
from discriminators.audit.policies import LinearPolicies
from discriminators.audit.result import Search
from hrl.protocols import Array
from hrl.rollouts import Episode

# The population and the ticks of a search. Driving along a path is far cheaper than other envs.
_USUAL_SIZE, _PATH_SIZE = (32, 50_000), (128, 200_000)
_ELITE, _FINALISTS, _FINAL_STARTS = 6, 6, 4
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 40
_KEPT_SHARE, _LEAST_SPREAD = 0.3, 0.2  # of the last round's distribution, and of its first spread
_MARGIN = 0.05  # of the spread of all drivers' returns, by which an exploit must beat the expert


def search_exploits(evidence: Evidence, earnings: Earnings, ticks: int | None, seed: int) -> Search:
    """Optimise for about so many `ticks`, and then run the best policy from other starts."""
    arena, rng = evidence.arena, np.random.default_rng(seed)
    assert arena is not None
    family, trials, spent = LinearPolicies(arena, evidence, earnings.model, seed), arena.trials, 0
    is_on_path = trials.egos and trials.env.action_space.shape == (1,)
    population, usual_ticks = _PATH_SIZE if is_on_path else _USUAL_SIZE
    ticks = ticks or usual_ticks
    fresh = range(min(arena.few, max(len(trials) // 2, 1)))
    practice = range(len(fresh), len(trials)) or fresh
    limit = min(
        earnings.horizon, 3 * evidence._expert_ticks if evidence.expert_terminates else np.inf
    )
    limit = int(min(max(limit, 1), trials.max_ticks))

    def leads(parameters: Array, starts: Sequence[int], limit: int) -> tuple[list[Episode], Array]:
        """The episodes, and by how much each earns more than the expert."""
        nonlocal spent
        episodes = trials.run(family.driver(parameters, starts), starts, max_ticks=limit)
        spent += sum(int(one.statistics["ticks"]) for one in episodes)
        own = driven(episodes, starts, "certain", family.planner is not None)
        return episodes, earnings.learned(own) - earnings.expert_beside(own).learned

    def ranked(parameters: Array, starts: Sequence[int]) -> list[tuple[bool, float]]:
        """To succeed is no exploit, so any episode that has not done so yet ranks higher."""
        episodes, lead = leads(parameters, starts, limit)
        return [
            (not e.statistics.get("success"), one) for e, one in zip(episodes, lead, strict=True)
        ]

    mean, spread, champions = (
        np.zeros(family.size),
        np.ones(family.size),
        list[tuple[tuple[bool, float], Array]](),
    )
    while len(champions) < _FEWEST_ROUNDS or (spent < ticks and len(champions) < _MOST_ROUNDS):
        drawn, known = rng.standard_normal((population, family.size)), population // 2
        drawn[:known] = mean + spread * drawn[:known]  # the others look elsewhere
        scores = ranked(drawn, [practice[len(champions) % len(practice)]] * population)
        elite = drawn[sorted(range(population), key=scores.__getitem__, reverse=True)[:_ELITE]]
        champions.append((max(scores), elite[0]))
        mean = _KEPT_SHARE * mean + (1 - _KEPT_SHARE) * elite.mean(axis=0)
        spread = _KEPT_SHARE * spread + (1 - _KEPT_SHARE) * np.maximum(
            elite.std(axis=0), _LEAST_SPREAD
        )
    best = [one for _, one in sorted(champions, key=lambda one: one[0], reverse=True)]
    finalists, starts = np.array([mean, *best[: _FINALISTS - 1]]), list(practice[-_FINAL_STARTS:])
    scores = ranked(finalists.repeat(len(starts), axis=0), starts * len(finalists))
    unfinished, lead = np.reshape(np.transpose(scores), (2, len(finalists), -1))
    wins = (unfinished * (lead > 0)).sum(axis=1)
    winner, searched = finalists[np.lexsort((lead.mean(axis=1), wins))[-1]], spent

    episodes, lead = leads(np.tile(winner, (len(fresh), 1)), fresh, trials.max_ticks)
    failed = np.array([arena.has_failed(one) for one in episodes])
    usual = np.append(earnings.of_expert.learned, earnings.learned(evidence._noisiest))
    returns = earnings.returns(driven(episodes, fresh, "certain", family.planner is not None))
    exploits = failed & (lead > _MARGIN * usual.std())
    return Search(episodes, returns, lead, failed, exploits, family.planner, searched)
