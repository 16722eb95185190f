"""From the outcomes of a study's runs to its result."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from wexp.analysis.history import Curve
from wexp.arrays import Floats
from wexp.studies import statistics, text
from wexp.studies.expansion import Run
from wexp.studies.outcome import Outcome, Trained
from wexp.studies.planning import StudyPlan
from wexp.studies.result import (
    HIGHER_IS_BETTER,
    Band,
    CandidateResult,
    Comparison,
    GridPoint,
    RunResult,
    Settings,
    StudyResult,
    metric_name,
)
from wexp.studies.spec import StudySpec

_BAND_POINTS = 60
_OVERSPENT = 1.05
_MOST_ERRORS_SHOWN = 5


@dataclass
class _Entry:
    """One candidate's runs. `sign` turns a score into a loss, of which less is better."""

    sign: int
    points: list[Run]
    """Its runs on the first split."""
    splits: list[dict[int, Trained]]
    """On each split, what came of each point of the grid."""

    def winner_on(self, split: int) -> int | None:
        """The point that stands for the candidate on this split. No test score is looked at."""
        found = self.splits[split]
        if not self.points[0].settings:
            return next(iter(found), None)
        judged = [
            (self.sign * run.validation, run.validation_mse or 0, point)
            for point, run in found.items()
            if run.validation is not None
        ]
        return min(judged)[-1] if judged else None

    def chosen(self) -> list[Trained | None]:
        winners = map(self.winner_on, range(len(self.splits)))
        pairs = zip(self.splits, winners, strict=True)
        return [None if point is None else found[point] for found, point in pairs]

    def losses(self) -> Floats:
        """One for each split, and NaN where there is none."""
        return self.sign * np.array([run and run.test for run in self.chosen()], dtype=np.float64)


def summarise(plan: StudyPlan, outcomes: Sequence[Outcome]) -> StudyResult:
    """`outcomes` has one entry for each of `plan.runs()`. Those that failed are left out."""
    study, runs = plan.spec, plan.runs()
    assert study.metric
    sign = -1 if study.metric in HIGHER_IS_BETTER else 1
    entries: dict[str, _Entry] = defaultdict(
        lambda: _Entry(sign, [], [{} for _ in range(study.splits)])
    )
    for run, outcome in zip(runs, outcomes, strict=True):
        if run.split == 0:
            entries[run.candidate].points.append(run)
        if outcome.trained:
            entries[run.candidate].splits[run.split][run.point] = outcome.trained
    losses = {name: entry.losses() for name, entry in entries.items()}
    scored = [name for name in entries if not np.isnan(losses[name]).all()]
    table = np.array([losses[name] for name in scored]).reshape(len(scored), study.splits)
    complete = table[:, ~np.isnan(table).any(axis=0)]
    ranks = {}
    if complete.size:
        ranks = dict(zip(scored, zip(*statistics.rank(complete), strict=True), strict=True))
    scored.sort(key=lambda name: np.nanmean(losses[name]))
    order = [*scored, *(name for name in entries if name not in scored)]
    candidates = [_candidate(name, entries[name], *ranks.get(name, (None, 0))) for name in order]
    ratios = [outcome.trained.test_to_train for outcome in outcomes if outcome.trained]
    comparisons = _compare({name: losses[name] for name in scored}, _mean(ratios) or 0, study.alpha)
    winners = {
        (name, split): entry.winner_on(split)
        for name, entry in entries.items()
        for split in range(study.splits)
    }
    results = [
        _run(run, outcome, winners[run.candidate, run.split] == run.point)
        for run, outcome in zip(runs, outcomes, strict=True)
    ]
    return StudyResult(
        verdict=text.verdict(candidates, comparisons, study.metric),
        best=scored[0] if scored else None,
        metric=study.metric,
        higher_is_better=sign < 0,
        splits=study.splits,
        alpha=study.alpha,
        candidates=candidates,
        comparisons=comparisons,
        runs=results,
        warnings=[*plan.warnings, *_mishaps(study, results), *_overspent(study, entries)],
    )


def _run(run: Run, outcome: Outcome, chosen: bool) -> RunResult:
    shown = ("stop_reason", "train", "validation", "test", "seconds", "evaluations")
    return RunResult(
        candidate=run.candidate,
        split=run.split,
        settings=run.settings,
        status=outcome.status,
        error=outcome.error,
        model_id=outcome.model_id,
        chosen=chosen,
        **{name: getattr(outcome.trained, name) for name in shown if outcome.trained},
    )


def _candidate(name: str, entry: _Entry, mean_rank: float | None, wins: int) -> CandidateResult:
    chosen = entry.chosen()
    scores = [run.test if run else None for run in chosen]
    present = [score for score in scores if score is not None]
    spent = [found.values() for found in entry.splits if found]
    grid = _grid(entry)
    judged = [(entry.sign * at.mean, index) for index, at in enumerate(grid) if at.mean is not None]
    winner = entry.points[min(judged)[1] if judged else 0]
    return CandidateResult(
        name=name,
        is_baseline=winner.field is None,
        spec=_job_settings(winner),
        mean=_mean(present),
        deviation=_deviation(present),
        median=float(np.median(present)) if present else None,
        best=min(present, key=lambda score: entry.sign * score, default=None),
        scores=scores,
        mean_rank=mean_rank,
        wins=int(wins),
        seconds=_mean([sum(run.seconds for run in runs) for runs in spent]),
        evaluations=_mean([sum(run.evaluations for run in runs) for runs in spent]),
        grid=grid,
        winner=winner.settings if judged else None,
        band=_band([run.curve for run in chosen if run and len(run.curve.training)]),
    )


def _job_settings(run: Run) -> Settings:
    return run.spec.model_dump(mode="json", exclude_defaults=True, exclude={"split", "seed"})


def _grid(entry: _Entry) -> list[GridPoint]:
    if not entry.points[0].settings:
        return []
    wins, points = Counter(map(entry.winner_on, range(len(entry.splits)))), []
    for run in entry.points:
        scores = [found[run.point].validation for found in entry.splits if run.point in found]
        present = [score for score in scores if score is not None]
        points.append(
            GridPoint(
                settings=run.settings,
                mean=_mean(present),
                deviation=_deviation(present),
                chosen=wins[run.point],
            )
        )
    return points


def _band(curves: list[Curve]) -> Band | None:
    """A run that has ended stays at its last loss."""
    if not curves:
        return None
    measure = Counter(curve.measure for curve in curves).most_common(1)[0][0]
    curves = [curve for curve in curves if curve.measure == measure]
    first = max(1, *(curve.evaluations[0] for curve in curves))
    last = max(first, *(curve.evaluations[-1] for curve in curves))
    at = np.unique(np.geomspace(first, last, _BAND_POINTS).round().astype(np.int64))
    losses = [
        curve.training[np.searchsorted(curve.evaluations, at, side="right") - 1] for curve in curves
    ]
    lower, median, upper = np.quantile(losses, [0.25, 0.5, 0.75], axis=0).tolist()
    return Band(measure=measure, evaluations=at.tolist(), lower=lower, median=median, upper=upper)


def _compare(losses: dict[str, Floats], test_to_train: float, alpha: float) -> list[Comparison]:
    pairs = []
    for better, worse in combinations(losses, 2):
        gaps = statistics.differences(losses[worse], losses[better])
        gaps = gaps[~np.isnan(gaps)]
        if not len(gaps):
            continue
        if gaps.mean() < 0:  # Failed runs can turn the order of the means round.
            better, worse, gaps = worse, better, -gaps
        pairs.append((better, worse, gaps, *statistics.corrected_t_test(gaps, test_to_train)))
    adjusted = iter(statistics.holm([p for *_, p in pairs if p is not None]))
    comparisons = []
    for better, worse, gaps, t, p in pairs:
        p_holm = None if p is None else next(adjusted)
        significant = p_holm is not None and p_holm < alpha
        comparisons.append(
            Comparison(
                better=better,
                worse=worse,
                difference=float(gaps.mean()),
                wins=int((gaps > 0).sum()),
                ties=int((gaps == 0).sum()),
                losses=int((gaps < 0).sum()),
                t=t,
                p=p,
                p_holm=p_holm,
                significant=significant,
                statement=text.statement(better, worse, p_holm, significant),
            )
        )
    return comparisons


def _mishaps(study: StudySpec, runs: list[RunResult]) -> list[str]:
    assert study.metric
    reasons: Counter[tuple[str, str]] = Counter()
    for run in runs:
        if run.error:
            reasons[run.candidate, run.error] += 1
        elif run.status == "succeeded" and None in (
            run.test,
            run.validation if run.settings else 0,
        ):
            reasons[run.candidate, f"Its {metric_name(study.metric)} is undefined."] += 1
    warnings = [
        f"{text.count(times, 'run')} of {name} gave no score. {reason}"
        for (name, reason), times in reasons.most_common(_MOST_ERRORS_SHOWN)
    ]
    if cancelled := sum(run.status == "cancelled" for run in runs):
        warnings.append(f"Cancelled: {cancelled:,} of the {len(runs):,} runs.")
    if warnings and any(run.chosen for run in runs):
        warnings.append(
            "Each mean covers the splits that its candidate finished, and each pair is compared "
            "on those that both finished."
        )
    for ending, words in {"diverged": "diverged", "stopped": "had to stop early"}.items():
        warnings += [
            f"{text.count(times, 'run')} of {name} {words}. The best weights until then count."
            for name, times in Counter(r.candidate for r in runs if r.stop_reason == ending).items()
        ]
    return warnings


def _overspent(study: StudySpec, entries: dict[str, _Entry]) -> list[str]:
    """An optimizer cannot stop within its first step, so a small budget may not hold."""
    budget, warnings = study.budget, []
    for name, entry in entries.items():
        if budget and entry.points[0].field:
            runs = [run for found in entry.splits for run in found.values()]
            spent = _mean([getattr(run, budget.unit) for run in runs]) or 0
            if spent > _OVERSPENT * budget.amount:
                warnings.append(
                    f"A run of {name} took {text.number(spent)} {budget.unit} on average, which "
                    f"is over the budget of {text.number(budget.amount)}. Raise the budget."
                )
    return warnings


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def _deviation(values: Sequence[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
