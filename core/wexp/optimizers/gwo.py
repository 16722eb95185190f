"""The grey wolf optimizer (Mirjalili, Mirjalili and Lewis, 2014).

    x ← the mean, over the three best positions so far, of  leader − A·|C·leader − x|

with A uniform in ±a and C uniform in (0, 2), and `a` falling linearly from 2 to 0 over the run.
"""

from dataclasses import dataclass

import numpy as np

from wexp.arrays import Floats, Reals
from wexp.network.draws import Draws, unit
from wexp.network.jit import kernel
from wexp.optimizers.base import Pace
from wexp.optimizers.population import (
    Limit,
    PopulationOptimizer,
    PopulationState,
    Size,
    within,
)
from wexp.schema import Schema

_LEADERS = 3


class GwoSettings(Schema):
    """Grey wolf optimizer: needs no gradient. Best as a start for `lm`."""

    population: Size = 50
    """Number of wolves."""
    position_limit: Limit = 10.0
    """Weights stay within ± this."""


@dataclass(kw_only=True)
class Pack(PopulationState):
    leaders: Reals
    leader_losses: Floats


@kernel
def _hunt(wolves: Reals, leaders: Reals, draws: Draws, a: float, limit: float) -> None:
    reach, half = np.float32(2 * a), np.float32(0.5)
    for p in range(len(wolves)):
        for d in range(wolves.shape[1]):
            position = np.float32(0)
            for k in range(_LEADERS):
                A, C = reach * (unit(draws[k, p, d]) - half), unit(draws[_LEADERS + k, p, d]) / half
                position += leaders[k, d] - A * abs(C * leaders[k, d] - wolves[p, d])
            position = within(position / np.float32(_LEADERS), np.float32(limit))
            # The rule draws idle weights towards 0, where subnormal numbers are slow.
            wolves[p, d] = position if abs(position) > 1e-15 else 0


class Gwo(PopulationOptimizer[GwoSettings, Pack]):
    Settings, State = GwoSettings, Pack
    draws_per_weight = 2 * _LEADERS

    def init(self, start: Floats, is_warm: bool) -> Pack:
        first = self.populate(start, is_warm, self.settings.position_limit)
        best = first.losses.argsort(kind="stable")[:_LEADERS]
        return Pack(**vars(first), leaders=first.members[best], leader_losses=first.losses[best])

    def step(self, state: Pack, pace: Pace) -> None:
        a = 2 * max(0.0, 1 - state.iterations / pace.horizon)
        draws = self.draw()
        _hunt(state.members, state.leaders, draws, a, self.settings.position_limit)
        state.losses = self.evaluate(state, state.members)
        losses = np.concatenate([state.leader_losses, state.losses])
        best = losses.argsort(kind="stable")[:_LEADERS]
        state.leaders = np.concatenate([state.leaders, state.members])[best]
        state.leader_losses = losses[best]
