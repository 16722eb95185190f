"""What the population methods share. They search in float32."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from wexp.arrays import Floats, Reals
from wexp.network.draws import Draws, Words, fill, room_for_draws
from wexp.network.jit import inlined
from wexp.optimizers.base import Optimizer, SettingsT, State

Size = Annotated[int, Field(ge=4, le=10**7)]
Limit = Annotated[float, Field(gt=0, le=1e12)]
Chance = Annotated[float, Field(ge=0, le=1)]


@inlined
def within(value: np.float32, limit: np.float32) -> np.float32:
    return -limit if value < -limit else limit if value > limit else value


@dataclass(kw_only=True)
class PopulationState(State):
    members: Reals
    losses: Floats


StateT = TypeVar("StateT", bound=PopulationState)


class PopulationOptimizer(Optimizer[SettingsT, StateT]):
    when_too_large = "use a smaller population or S, or a gradient method such as lbfgs or adam"
    draws_per_weight: ClassVar[int] = 1

    @classmethod
    def size(cls, settings: SettingsT) -> int:
        return settings.population  # type: ignore[attr-defined, no-any-return]

    @classmethod
    def working_bytes(cls, settings: SettingsT, D: int) -> int:
        return cls.size(settings) * (32 * D + 64)

    @property
    def evaluations_per_iteration(self) -> int:
        return self.size(self.settings)

    def populate(self, start: Floats, is_warm: bool, limit: float) -> PopulationState:
        """`start`, and others by the start rule: around it if it is warm, else around 0."""
        size = self.size(self.settings)
        members = self.objective.network.random_wexp(self.rng, count=size)
        if is_warm:
            members += start
        members = (members.clip(-limit, limit) * self.objective.mask).astype(np.float32)
        members[0] = start if is_warm else start.clip(-limit, limit)
        losses = self.objective.losses(members)
        best = losses.argmin()
        return PopulationState(
            wexp=members[best].copy(),
            loss=float(losses[best]),
            evaluations=size,
            members=members,
            losses=losses,
        )

    @cached_property
    def room(self) -> tuple[Draws, Words]:
        return room_for_draws(self.draws_per_weight, self.size(self.settings), self.D)

    def draw(self) -> Draws:
        draws, words = self.room
        fill(words, self.rng.bit_generator.random_raw(1), 0)
        return draws

    def evaluate(self, state: StateT, members: Reals) -> Floats:
        """Mask and score one iteration's candidates, and note the best so far."""
        if self.objective.is_masked:
            members *= self.objective.mask
        losses = self.objective.losses(members)
        best = losses.argmin()
        if losses[best] < state.loss:
            state.wexp, state.loss = members[best].copy(), float(losses[best])
        state.evaluations += len(losses)
        state.iterations += 1
        return losses
