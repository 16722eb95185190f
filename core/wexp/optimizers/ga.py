"""A real-coded genetic algorithm.

Each parent wins a tournament. A child is drawn gene by gene from the interval between its two
parents, widened by α at both ends (BLX-α, Eshelman and Schaffer, 1993). Then some genes get
Gaussian noise. The best members pass on unchanged.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from wexp.arrays import Floats, Reals
from wexp.errors import InputError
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


class GaSettings(Schema):
    """Genetic algorithm: needs no gradient. Best as a start for `lm`."""

    population: Size = 50
    """Number of members."""
    tournament: Annotated[int, Field(ge=1, le=16)] = 3
    """Members drawn for each parent's tournament."""
    crossover_rate: Chance = 0.9
    """Chance that a child mixes two parents, and is not a copy of one."""
    blend: Annotated[float, Field(ge=0, le=2)] = 0.5
    """α: how far past its parents a child may lie."""
    mutation_rate: Chance = 0.05
    """Chance that a gene mutates."""
    mutation_scale: Limit = 0.2
    """Standard deviation of a mutation."""
    elites: Annotated[int, Field(ge=0)] = 2
    """Best members that pass on unchanged."""
    position_limit: Limit = 10.0
    """Weights stay within ± this."""

    @model_validator(mode="after")
    def _check_elites(self) -> Self:
        if self.elites >= self.population:
            raise InputError("There must be fewer elites than members.", field="elites")
        return self


@kernel
def _breed(
    children: Reals,
    members: Reals,
    losses: Floats,
    picks: Floats,
    draws: Draws,
    mutated: Floats,
    noise: Floats,
    terms: Reals,
) -> None:
    """A child's row of `picks` holds two tournaments, and then its draw for crossover."""
    crossover_rate, blend, scale, limit = terms[0], terms[1], terms[2], terms[3]
    (count, D), entrants, reach = children.shape, picks.shape[1] // 2, blend + blend + np.float32(1)
    for child in range(count):
        mother = father = -1
        for k in range(entrants):
            a = int(picks[child, k] * len(losses))
            b = int(picks[child, entrants + k] * len(losses))
            mother = a if k == 0 or losses[a] < losses[mother] else mother
            father = b if k == 0 or losses[b] < losses[father] else father
        if picks[child, -1] >= crossover_rate:
            father = mother
        for d in range(D):
            share = unit(draws[0, child, d]) * reach - blend
            gene = members[mother, d] + share * (members[father, d] - members[mother, d])
            children[child, d] = within(gene, limit)
    for k in range(len(mutated)):
        child, d = divmod(int(mutated[k] * count * D), D)
        children[child, d] = within(children[child, d] + np.float32(scale * noise[k]), limit)


class Ga(PopulationOptimizer[GaSettings, PopulationState]):
    Settings, State = GaSettings, PopulationState

    @property
    def evaluations_per_iteration(self) -> int:
        return self.settings.population - self.settings.elites

    def init(self, start: Floats, is_warm: bool) -> PopulationState:
        return self.populate(start, is_warm, self.settings.position_limit)

    def step(self, state: PopulationState, pace: Pace) -> None:
        s, rng, count = self.settings, self.rng, self.evaluations_per_iteration
        terms = np.array([s.crossover_rate, s.blend, s.mutation_scale, s.position_limit], "f4")
        ranked = state.losses.argsort(kind="stable")
        members, losses = state.members.take(ranked, axis=0), state.losses[ranked]
        children, mutations = members[s.elites :], rng.binomial(count * self.D, s.mutation_rate)
        picks, draws = rng.random((count, 2 * s.tournament + 1)), self.draw()
        mutated, noise = rng.random(mutations), rng.standard_normal(mutations)
        _breed(children, state.members, state.losses, picks, draws, mutated, noise, terms)
        losses[s.elites :] = self.evaluate(state, children)
        state.members, state.losses = members, losses
