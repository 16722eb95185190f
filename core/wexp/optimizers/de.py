"""Self-adapting differential evolution: JADE without an archive (Zhang and Sanderson, 2009).

    mutant = x + F·(one of the best − x) + F·(a − b)

A trial takes each gene from the mutant with chance CR, and replaces x if it is better. Each trial
draws its own F and CR, around means that move towards the values that succeeded.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from wexp.arrays import Floats, Indices, Reals
from wexp.network.draws import Draws, unit
from wexp.network.jit import kernel
from wexp.optimizers.base import Pace
from wexp.optimizers.population import (
    Chance,
    Limit,
    PopulationOptimizer,
    PopulationState,
    Size,
    within,
)
from wexp.schema import Schema

_F, _CR = 0, 1


class DeSettings(Schema):
    """Self-adapting differential evolution (JADE): needs no gradient and little tuning."""

    population: Size = 50
    """Number of members."""
    best_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """p: mutants head for a member among this best share."""
    adaptation_rate: Chance = 0.1
    """c: how fast the means of F and CR follow success."""
    position_limit: Limit = 10.0
    """Weights stay within ± this."""


@dataclass(kw_only=True)
class DeState(PopulationState):
    mean_f: float = 0.5
    mean_cr: float = 0.5


@kernel
def _try(
    trials: Reals,
    rates: Floats,
    members: Reals,
    best: Indices,
    picks: Floats,
    draws: Draws,
    mean_f: float,
    mean_cr: float,
    limit: float,
) -> None:
    """`rates` comes in as standard normal draws, and leaves as each trial's F and CR."""
    count, D = members.shape
    floor = np.arctan(-mean_f / 0.1)
    for p in range(count):
        # F is Cauchy, cut off below 0 through its inverse distribution function.
        rates[_F, p] = min(1.0, mean_f + 0.1 * np.tan(floor + picks[p, 0] * (np.pi / 2 - floor)))
        rates[_CR, p] = min(1.0, max(0.0, mean_cr + 0.1 * rates[_CR, p]))
        f, cr = np.float32(rates[_F, p]), np.float32(rates[_CR, p])
        guide, forced = best[int(picks[p, 1] * len(best))], int(picks[p, 2] * D)
        to_a, to_b = 1 + int(picks[p, 3] * (count - 1)), 1 + int(picks[p, 4] * (count - 2))
        a, b = (p + to_a) % count, (p + to_b + (to_b >= to_a)) % count
        for d in range(D):
            x = members[p, d]
            mutant = x + f * (members[guide, d] - x + members[a, d] - members[b, d])
            is_taken = (unit(draws[0, p, d]) < cr) | (d == forced)
            trials[p, d] = within(mutant, np.float32(limit)) if is_taken else x


@kernel
def _select(
    members: Reals, losses: Floats, trials: Reals, trial_losses: Floats, rates: Floats
) -> tuple[int, float, float]:
    """The number of successes, the Lehmer mean of their F, and the mean of their CR."""
    wins, f, f_squared, cr = 0, 0.0, 0.0, 0.0
    for p in range(len(members)):
        if trial_losses[p] < losses[p]:
            losses[p] = trial_losses[p]
            for d in range(members.shape[1]):
                members[p, d] = trials[p, d]
            wins, cr = wins + 1, cr + rates[_CR, p]
            f, f_squared = f + rates[_F, p], f_squared + rates[_F, p] * rates[_F, p]
    return wins, f_squared / f, cr / wins


class De(PopulationOptimizer[DeSettings, DeState]):
    Settings, State = DeSettings, DeState

    def init(self, start: Floats, is_warm: bool) -> DeState:
        return DeState(**vars(self.populate(start, is_warm, self.settings.position_limit)))

    def step(self, state: DeState, pace: Pace) -> None:
        s, members = self.settings, state.members
        best = state.losses.argsort(kind="stable")[: max(1, round(s.best_share * s.population))]
        trials, rates = np.empty_like(members), self.rng.standard_normal((2, s.population))
        picks, draws = self.rng.random((s.population, 5)), self.draw()
        means = state.mean_f, state.mean_cr
        _try(trials, rates, members, best, picks, draws, *means, s.position_limit)
        wins, f, cr = _select(members, state.losses, trials, self.evaluate(state, trials), rates)
        if wins:
            state.mean_f += s.adaptation_rate * (f - state.mean_f)
            state.mean_cr += s.adaptation_rate * (cr - state.mean_cr)
