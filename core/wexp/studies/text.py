"""A study's result in words, and as tables for a terminal."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from wexp.studies.result import (
    CandidateResult,
    Comparison,
    Metric,
    StudyResult,
    describe_settings,
    metric_name,
)

_WIDTH = 100


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def statement(better: str, worse: str, p: float | None, significant: bool) -> str:
    if p is None:
        return f"One split is too few to tell {better} from {worse}."
    shown = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    if significant:
        return f"{better} is significantly better than {worse} ({shown})."
    return f"The difference between {better} and {worse} is not significant ({shown})."


def verdict(
    candidates: Sequence[CandidateResult], comparisons: Sequence[Comparison], metric: Metric
) -> str:
    """`candidates` come best first."""
    best = candidates[0]
    if best.mean is None:
        return "No run gave a score, so there is nothing to compare."
    spread = "" if best.deviation is None else f" ± {number(best.deviation)}"
    splits = count(sum(score is not None for score in best.scores), "split")
    score = f"mean test {metric_name(metric)}: {number(best.mean)}{spread} over {splits}"
    who = f"The {best.name} baseline" if best.is_baseline else best.name
    if all(other.mean is None for other in candidates[1:]):
        return f"{who} is the only candidate with a {score}."
    sentences = [f"{who} has the best {score}."]
    groups: dict[str, list[str]] = {"beats": [], "loses": [], "unclear": [], "untested": []}
    pairs = {frozenset((pair.better, pair.worse)): pair for pair in comparisons}
    for other in candidates[1:]:
        pair = pairs.get(frozenset((best.name, other.name)))
        if pair is None or pair.p is None:
            group = "untested"
        elif pair.significant:
            group = "beats" if pair.better == best.name else "loses"
        else:
            group = "unclear"
        groups[group].append(f"the {other.name} baseline" if other.is_baseline else other.name)
    for group, wording in {
        "beats": "It is significantly better than {}.",
        "loses": "On the splits that they share, though, it is significantly worse than {}.",
        "unclear": "Its lead over {} is not significant: it may be chance.",
        "untested": "There are too few splits to test it against {}.",
    }.items():
        if groups[group]:
            sentences.append(wording.format(_listed(groups[group])))
    if best.winner:
        sentences.append(f"Validation favours {describe_settings(best.winner):.200}.")
    return " ".join(sentences)


def render(result: StudyResult) -> str:
    metric = metric_name(result.metric)
    direction = "higher" if result.higher_is_better else "lower"
    figures = ("mean", "deviation", "median", "best", "mean_rank", "wins", "seconds", "evaluations")
    scored = max(sum(score is not None for score in each.scores) for each in result.candidates)
    splits = count(result.splits, "split")
    if scored < result.splits:
        splits = f"{scored:,} of {splits}"
    parts = [
        textwrap.fill(result.verdict, _WIDTH),
        table(
            f"Test {metric} over {splits} ({direction} is better)",
            ["candidate", *(name.replace("_", " ") for name in figures)],
            [
                [candidate.name, *(number(getattr(candidate, name)) for name in figures)]
                for candidate in result.candidates
            ],
        ),
        table(
            f"Pairs, by the corrected resampled t-test with Holm's correction (α = {result.alpha})",
            ["pair", "lead", "won-tied-lost", "p", "significant"],
            [_pair_row(pair) for pair in result.comparisons],
        ),
        *(
            table(
                f"Grid of {candidate.name}: validation {metric}",
                ["settings", "mean", "deviation", "splits won"],
                [
                    [
                        f"{describe_settings(point.settings):.70}",
                        *map(number, (point.mean, point.deviation, point.chosen)),
                    ]
                    for point in candidate.grid
                ],
            )
            for candidate in result.candidates
        ),
        "\n".join(textwrap.fill(f"Warning: {warning}", _WIDTH) for warning in result.warnings),
    ]
    return "\n\n".join(filter(None, parts))


def _pair_row(pair: Comparison) -> list[str]:
    p = pair.p_holm
    return [
        f"{pair.better} over {pair.worse}",
        number(pair.difference),
        f"{pair.wins}-{pair.ties}-{pair.losses}",
        "–" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        "yes" if pair.significant else "no",
    ]


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def table(title: str, header: list[str], rows: list[list[str]]) -> str:
    """The first column is aligned left and the others right, counting wide characters twice."""
    if not rows:
        return ""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    lines = [title]
    for row in [header, ["-" * width for width in widths], *rows]:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True)]
        lines.append("  ".join([row[0] + pads[0], *cells]))
    return "\n".join(lines)
