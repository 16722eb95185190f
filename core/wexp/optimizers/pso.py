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

from wexp.arrays import Floats, Reals
from wexp.errors import InputError
from wexp.network.draws import Draws, unit
from wexp.network.tasks import Task, task
from wexp.optimizers.population import (
    Limit,
    PopulationOptimizer,
    PopulationSettings,
    PopulationState,
    copy_row,
    within,
)

Pull = Annotated[float, Field(ge=0, le=100)]
Inertia = Annotated[float, Field(ge=0, le=2)]


class PsoSettings(PopulationSettings):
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

    @property
    def size(self) -> int:
        return self.particles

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


@task
def _fly(
    iteration: int,
    seat: int,
    x: Reals,
    v: Reals,
    bests: Reals,
    best_losses: Floats,
    draws: Draws,
    is_ring: bool,
    first_w: float,
    last_w: float,
    horizon: float,
    c1: np.float32,
    c2: np.float32,
    position_limit: np.float32,
    velocity_limit: np.float32,
) -> None:
    w = np.float32(first_w + (last_w - first_w) * min(1.0, iteration / max(1.0, horizon - 1)))
    count, D = x.shape
    leader = 0
    for p in range(count):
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


@task
def _remember(
    iteration: int, seat: int, x: Reals, losses: Floats, bests: Reals, best_losses: Floats
) -> None:
    for p in range(len(x)):
        if losses[p] < best_losses[p]:
            best_losses[p] = losses[p]
            copy_row(bests[p], x[p])


class Pso(PopulationOptimizer[PsoSettings, Swarm]):
    Settings, State = PsoSettings, Swarm
    draws_per_weight = 2

    def init(self, start: Floats, is_warm: bool) -> Swarm:
        first, reach = self.populate(start, is_warm), self.settings.velocity_limit
        velocities = self.rng.uniform(-reach, reach, first.members.shape) * self.objective.mask
        positions = first.members.copy()
        return Swarm(**vars(first), positions=positions, velocities=velocities.astype(np.float32))

    def candidates(self, state: Swarm) -> tuple[Reals, Floats]:
        return state.positions, state.losses

    def tasks(self, state: Swarm, x: Reals, losses: Floats, horizon: float) -> tuple[Task, Task]:
        s, bests = self.settings, (state.members, state.losses)
        if s.inertia_start is None or s.inertia_end is None:
            phi = s.c1 + s.c2
            chi = 2 / abs(2 - phi - math.sqrt(phi * phi - 4 * phi))
            inertia = chi, chi
        else:
            chi, inertia = 1.0, (s.inertia_start, s.inertia_end)
        terms = map(np.float32, (chi * s.c1, chi * s.c2, s.position_limit, s.velocity_limit))
        is_ring = s.neighbourhood == "ring"
        fly = _fly(x, state.velocities, *bests, self.draws, is_ring, *inertia, horizon, *terms)
        return fly, _remember(x, losses, *bests)
