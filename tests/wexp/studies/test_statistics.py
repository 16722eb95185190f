import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from wexp.studies.statistics import corrected_t_test, differences, holm, rank

quick = settings(max_examples=60, derandomize=True, deadline=None)


def test_a_worked_example():
    # Mean 3 and variance 2.5, so t = 3 / √((1/5 + 1/5) · 2.5) = 3. With 4 degrees of freedom
    # the two-sided p has the closed form 1 − s·(3 − s²)/2, where s = t/√(t² + 4).
    t, p = corrected_t_test(np.array([1.0, 2, 3, 4, 5]), 0.2)
    s = 3 / 13**0.5
    assert (t, p) == pytest.approx((3, 1 - s * (3 - s * s) / 2), rel=1e-12)


@quick
@given(st.integers(0, 10**6), st.integers(2, 40), st.floats(0, 3), st.integers(-100, 100))
def test_it_is_scipys_paired_test_with_a_wider_error(seed, count, ratio, power):
    first, second = np.random.default_rng(seed).normal(size=(2, count)) * 10.0**power
    expected = stats.ttest_rel(first, second).statistic / np.sqrt(1 + count * ratio)
    t, p = corrected_t_test(first - second, ratio)
    assert (t, p) == pytest.approx((expected, 2 * stats.t.sf(abs(expected), count - 1)))


def test_gaps_without_spread():
    assert corrected_t_test(np.zeros(5), 0.5) == (0, 1)
    assert corrected_t_test(np.ones(1), 0.5) == (None, None)
    for count in (2, 10):
        t, p = corrected_t_test(np.full(count, 0.1), 0.5)
        assert (t, p) == (None, pytest.approx(stats.binomtest(count, count).pvalue))


def test_it_holds_its_level_where_the_plain_test_does_not():
    """Two inputs are equally useful, so a fit to either one is as good as the other."""
    rng, corrected, plain = np.random.default_rng(0), 0, 0
    for _ in range(300):
        x = rng.normal(size=(100, 2))
        y = x.sum(axis=1, keepdims=True) + rng.normal(size=(100, 1))
        gaps = []
        for _ in range(10):
            test, train = np.split(rng.permutation(100), [40])
            slopes = (x[train] * y[train]).sum(axis=0) / (x[train] ** 2).sum(axis=0)
            gaps.append(np.subtract(*((y[test] - x[test] * slopes) ** 2).mean(axis=0)))
        corrected += corrected_t_test(np.array(gaps), 40 / 60)[1] < 0.05
        plain += corrected_t_test(np.array(gaps), 0)[1] < 0.05
    assert corrected / 300 < 0.09
    assert plain / 300 > 0.3


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_does(p_values, alpha):
    rejected = set()
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] * (len(p_values) - step) >= alpha:
            break
        rejected.add(index)
    assert {index for index, p in enumerate(holm(p_values)) if p < alpha} == rejected


@quick
@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 9))
def test_ranks_match_scipy(seed, candidates, splits):
    losses = np.random.default_rng(seed).integers(-2, 3, (candidates, splits)).astype(float)
    ranks, wins = rank(losses)
    assert ranks == pytest.approx(stats.rankdata(losses, axis=0).mean(axis=1))
    assert wins.tolist() == (losses == losses.min(axis=0)).sum(axis=1).tolist()


def test_rounding_is_a_tie():
    assert differences(np.array([0.1 + 0.2, 2]), np.array([0.3, 1])).tolist() == [0, 1]
