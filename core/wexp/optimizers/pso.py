"""Particle swarm optimisation.

    v ← w·v + c₁r₁(own best − x) + c₂r₂(neighbourhood's best − x)        x ← x + v

With constriction (Clerc and Kennedy, 2002) the whole right side is multiplied by
χ = 2 / |2 − φ − √(φ² − 4φ)|, with φ = c₁ + c₂ and w = 1. Otherwise w falls linearly over the run
(Shi and Eberhart, 1998). A particle that reaches the position limit stops there.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from wexp.arrays import Floats, Indices, Reals
from wexp.errors import InputError
from wexp.network.draws import Draws, Keys, Words, fill, unit
from wexp.network.jit import kernel
from wexp.network.kernels import add_population_loss
from wexp.optimizers.base import Pace
from wexp.optimizers.population import (
    Limit,
    PopulationOptimizer,
    PopulationState,
    within,
)
from wexp.schema import Schema

# An iteration this small cannot use a second core, and would spend a third of its time in Python.
_SMALL_WORK = 4e6

Pull = Annotated[float, Field(ge=0, le=100)]
Inertia = Annotated[float, Field(ge=0, le=2)]


class PsoSettings(Schema):
    """Particle swarm: needs no gradient. Best as a start for `lm`."""

    particles: Annotated[int, Field(ge=2, le=10**7)] = 50
    """Size of the swarm."""
    variant: Literal["constriction", "inertia"] = "constriction"
    """What damps the velocities. Giving an inertia selects `inertia`."""
    c1: Pull = 2.05
    """Pull towards a particle's own best."""
    c2: Pull = 2.05
    """Pull towards its neighbourhood's best."""
    inertia_start: Inertia | None = None
    """`inertia`: the weight at the first iteration, by default 0.9."""
    inertia_end: Inertia | None = None
    """`inertia`: the weight at the last iteration, by default 0.4."""
    neighbourhood: Literal["global", "ring"] = "global"
    """Whom a particle follows: the whole swarm's best, or the best of itself and two neighbours."""
    position_limit: Limit = 10.0
    """Weights stay within ± this."""
    velocity_limit: Limit = 4.0
    """Velocities stay within ± this."""

    @model_validator(mode="before")
    @classmethod
    def _default_inertia(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        defaults = {"inertia_start": 0.9, "inertia_end": 0.4}
        given = {name: data[name] for name in defaults if data.get(name) is not None}
        if data.get("variant", "inertia" if given else None) == "inertia":
            return {**data, "variant": "inertia", **defaults, **given}
        if given:
            raise InputError("Only the variant 'inertia' takes one.", field=next(iter(given)))
        return data

    @model_validator(mode="after")
    def _check_constriction(self) -> Self:
        if self.variant == "constriction" and self.c1 + self.c2 <= 4:
            raise InputError(
                "Constriction needs c1 + c2 above 4. Raise them, or set variant to 'inertia'.",
                field="c1",
            )
        return self


@dataclass(kw_only=True)
class Swarm(PopulationState):
    """`members` and `losses` are the particles' own bests."""

    positions: Reals
    velocities: Reals
    position_losses: Floats


@kernel
def _fly(
    x: Reals,
    v: Reals,
    x_losses: Floats,
    bests: Reals,
    best_losses: Floats,
    draws: Draws,
    is_ring: bool,
    terms: Reals,
) -> None:
    w, c1, c2, position_limit, velocity_limit = terms[0], terms[1], terms[2], terms[3], terms[4]
    count, D = x.shape
    leader = 0
    for p in range(count):
        if x_losses[p] < best_losses[p]:
            best_losses[p] = x_losses[p]
            for d in range(D):
                bests[p, d] = x[p, d]
        if best_losses[p] < best_losses[leader]:
            leader = p
    for p in range(count):
        if is_ring:
            leader = p
            for neighbour in ((p - 1) % count, (p + 1) % count):
                if best_losses[neighbour] < best_losses[leader]:
                    leader = neighbour
        for d in range(D):
            own = c1 * unit(draws[0, p, d]) * (bests[p, d] - x[p, d])
            social = c2 * unit(draws[1, p, d]) * (bests[leader, d] - x[p, d])
            speed = within(w * v[p, d] + own + social, velocity_limit)
            free = x[p, d] + speed
            x[p, d] = within(free, position_limit)
            # A velocity that has died away would go subnormal, which is slow.
            v[p, d] = speed if (abs(free) <= position_limit) & (abs(speed) > 1e-20) else 0


@kernel
def _fly_on(
    x: Reals,
    v: Reals,
    x_losses: Floats,
    bests: Reals,
    best_losses: Floats,
    draws: Draws,
    words: Words,
    keys: Keys,
    is_ring: bool,
    terms: Reals,
    best: Reals,
    trace: Floats,
    lowest: float,
    target: float,
    layers: Indices,
    loss: int,
    inputs: Reals,
    targets: Reals,
    values: Reals,
) -> int:
    """Up to one whole iteration for each entry of `trace`. Returns how many it did."""
    for k in range(len(trace)):
        fill(words, keys, k)
        _fly(x, v, x_losses, bests, best_losses, draws, is_ring, terms[k])
        for p in range(len(x)):
            x_losses[p] = 0
        add_population_loss(x_losses, x, layers, loss, inputs, targets, values)
        for p in range(len(x)):
            if x_losses[p] < lowest:
                lowest = x_losses[p]
                for d in range(len(best)):
                    best[d] = x[p, d]
        trace[k] = lowest
        if lowest <= target:
            return k + 1
    return len(trace)


class Pso(PopulationOptimizer[PsoSettings, Swarm]):
    Settings, State = PsoSettings, Swarm
    draws_per_weight = 2
    leaves_trace = True

    @classmethod
    def size(cls, settings: PsoSettings) -> int:
        return settings.particles

    def init(self, start: Floats, is_warm: bool) -> Swarm:
        first = self.populate(start, is_warm, self.settings.position_limit)
        reach = self.settings.velocity_limit
        velocities = self.rng.uniform(-reach, reach, first.members.shape) * self.objective.mask
        return Swarm(
            **vars(first),
            positions=first.members.copy(),
            velocities=velocities.astype(np.float32),
            position_losses=first.losses.copy(),
        )

    def step(self, state: Swarm, pace: Pace) -> None:
        objective, work = self.objective, self.settings.particles * self.objective.work
        swarm = (
            state.positions,
            state.velocities,
            state.position_losses,
            state.members,
            state.losses,
        )
        is_ring = self.settings.neighbourhood == "ring"
        if work > _SMALL_WORK or objective.weight_decay:
            _fly(*swarm, self.draw(), is_ring, self._terms(state.iterations, 1, pace.horizon)[0])
            state.position_losses = self.evaluate(state, state.positions)
            return
        count = min(pace.iterations, max(1, int(30 * _SMALL_WORK / work)))
        keys, trace = self.rng.bit_generator.random_raw(count), np.empty(count)
        terms, best = self._terms(state.iterations, count, pace.horizon), state.wexp.copy()
        done = _fly_on(
            *swarm,
            *self.room,
            keys,
            is_ring,
            terms,
            best,
            trace,
            state.loss,
            pace.target_loss,
            *objective.swarm_arguments,
        )
        state.wexp, state.loss, pace.trace = best, float(trace[done - 1]), trace[:done].tolist()
        state.iterations += done
        state.evaluations += done * self.settings.particles

    def _terms(self, first: int, count: int, horizon: float) -> Reals:
        """For each of `count` iterations: w, the two pulls and the two limits."""
        s = self.settings
        terms = np.full((count, 5), (1, s.c1, s.c2, s.position_limit, s.velocity_limit), np.float32)
        if s.inertia_start is None or s.inertia_end is None:
            phi = s.c1 + s.c2
            terms[:, :3] *= 2 / abs(2 - phi - math.sqrt(phi * phi - 4 * phi))
        else:
            ends = [0, max(1, horizon - 1)], [s.inertia_start, s.inertia_end]
            terms[:, 0] = np.interp(np.arange(first, first + count), *ends)
        return terms
