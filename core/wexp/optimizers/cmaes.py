"""The covariance matrix adaptation evolution strategy, with the symbols of Hansen's 2016 tutorial.

    x = m + σ·A·z,    z ~ N(0, I),    A·Aᵀ = C

A is C's Cholesky factor, as in Krause, Arbonès and Igel (2016), which spares the eigenvalues. The
separable form (Ros and Hansen, 2008) keeps only C's diagonal, and learns it faster.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from wexp.arrays import Floats
from wexp.network.objective import Objective
from wexp.optimizers.base import Optimizer, Pace, State
from wexp.optimizers.population import Limit, Size
from wexp.schema import Schema

_LARGEST_FULL = 200


class CmaesSettings(Schema):
    """CMA-ES: needs no gradient, and learns how the weights depend on each other."""

    population: Size | None = None
    """λ, by default 4 + ⌊3 ln D⌋."""
    sigma: Limit = 0.3
    """The first step size."""
    separable: bool | None = None
    """Adapt only each weight's own variance. By default when D is above 200."""

    def shape(self, D: int) -> tuple[int, bool]:
        separable = D > _LARGEST_FULL if self.separable is None else self.separable
        return self.population or 4 + int(3 * math.log(D)), separable


@dataclass(kw_only=True)
class CmaesState(State):
    """Over the free entries of Wexp alone. When separable, C and A are diagonals."""

    mean: Floats
    sigma: float
    C: Floats
    A: Floats
    p_sigma: Floats
    p_c: Floats


class Cmaes(Optimizer[CmaesSettings, CmaesState]):
    Settings, State = CmaesSettings, CmaesState
    uses_blas = True
    when_too_large = "set separable, or use a smaller population or S"

    def __init__(
        self, objective: Objective, settings: CmaesSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(objective, settings, rng)
        self.free = np.flatnonzero(objective.mask) if objective.is_masked else slice(None)
        self.n = n = int(objective.mask.sum())
        self.size, self.is_separable = settings.shape(self.D)
        weights = math.log((self.size + 1) / 2) - np.log(np.arange(1, self.size // 2 + 1))
        self.weights = weights / weights.sum()
        self.root_weights = np.sqrt(self.weights)[:, np.newaxis]
        self.mu_eff = mu_eff = 1 / float(self.weights @ self.weights)
        self.c_sigma = (mu_eff + 2) / (n + mu_eff + 5)
        self.d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + self.c_sigma
        self.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
        haste = (n + 2) / 3 if self.is_separable else 1
        self.c_1 = haste * 2 / ((n + 1.3) ** 2 + mu_eff)
        c_mu = haste * 2 * (mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff)
        self.c_mu = min(1 - self.c_1, c_mu)
        self.chi_n = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
        # C changes slowly, so its factor need not follow every generation.
        self.factor_every = max(1, int(1 / (n * (self.c_1 + self.c_mu))))

    @classmethod
    def working_bytes(cls, settings: CmaesSettings, D: int) -> int:
        size, is_separable = settings.shape(D)
        return 32 * size * D + (0 if is_separable else 32 * D * D)

    @property
    def evaluations_per_iteration(self) -> int:
        return self.size

    def init(self, start: Floats, is_warm: bool) -> CmaesState:
        C = np.ones(self.n) if self.is_separable else np.eye(self.n, order="F")
        return CmaesState(
            wexp=start,
            loss=self.objective.loss(start),
            evaluations=1,
            mean=start[self.free].copy(),
            sigma=self.settings.sigma,
            C=C,
            A=C.copy(order="F"),
            p_sigma=np.zeros(self.n),
            p_c=np.zeros(self.n),
        )

    def step(self, state: CmaesState, pace: Pace) -> None:
        z = self.rng.standard_normal((self.size, self.n))
        y = z * state.A if self.is_separable else z @ state.A.T
        members = np.zeros((self.size, self.D), np.float32)
        members[:, self.free] = state.mean + state.sigma * y
        losses = self.objective.losses(members)
        ranked = losses.argsort(kind="stable")[: len(self.weights)]
        if losses[ranked[0]] < state.loss:
            state.wexp, state.loss = members[ranked[0]], float(losses[ranked[0]])
        state.evaluations += self.size
        state.iterations += 1
        self._adapt(state, z.take(ranked, axis=0), y.take(ranked, axis=0))
        if state.iterations % 32 == 0:  # float32 can no longer tell the candidates apart.
            state.converged |= bool((members == members[0]).all())

    def _adapt(self, state: CmaesState, z: Floats, y: Floats) -> None:
        c_sigma, c_c, y_w = self.c_sigma, self.c_c, self.weights @ y
        state.mean += state.sigma * y_w
        state.p_sigma *= 1 - c_sigma
        state.p_sigma += math.sqrt(c_sigma * (2 - c_sigma) * self.mu_eff) * (self.weights @ z)
        length = math.sqrt(state.p_sigma @ state.p_sigma) / self.chi_n
        state.sigma *= math.exp(min(1, c_sigma / self.d_sigma * (length - 1)))
        unbiased = length / math.sqrt(1 - (1 - c_sigma) ** (2 * state.iterations))
        keep = 1 - self.c_1 - self.c_mu
        state.p_c *= 1 - c_c
        if unbiased < 1.4 + 2 / (self.n + 1):
            state.p_c += math.sqrt(c_c * (2 - c_c) * self.mu_eff) * y_w
        else:
            keep += self.c_1 * c_c * (2 - c_c)
        if self.is_separable:
            state.C = keep * state.C + self.c_1 * state.p_c**2 + self.c_mu * (self.weights @ y**2)
            state.A = np.sqrt(state.C)
            return
        y *= self.root_weights
        state.C = scipy.linalg.blas.dsyrk(self.c_mu, y.T, keep, state.C, lower=1, overwrite_c=1)
        state.C = scipy.linalg.blas.dsyr(self.c_1, state.p_c, lower=1, a=state.C, overwrite_a=1)
        if state.iterations % self.factor_every == 0:
            state.A, failure = scipy.linalg.lapack.dpotrf(state.C, lower=1)
            state.converged = bool(failure)
