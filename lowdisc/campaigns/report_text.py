"""A report's JSON as text for an engineer to read."""

from collections.abc import Iterator, Mapping, Sequence
from math import floor, log10
from textwrap import fill
from typing import Any

Json = Mapping[str, Any]

_WIDTH = 100
_BAR = 20
# Inputs with a smaller share of the variance than this are only named.
_SLIGHT = 0.001
# An input whose interval reaches this share is not called slight, whatever its estimate.
_DOUBTFUL = 0.1
_UNBOUNDED = 1e150


def _figure(interval: Json) -> tuple[str, str]:
    """An estimate and its interval, with digits enough to tell its ends apart."""
    estimate, lower, upper = (interval[name] for name in ("estimate", "lower", "upper"))
    size, width = max(abs(lower), abs(upper)), upper - lower
    digits = min(max(floor(log10(size / width)) + 2, 3), 8) if width > 0 else 6
    low, high = (f"{end:.{digits}g}" if abs(end) < _UNBOUNDED else "no bound" for end in (lower, upper))
    return f"{estimate:.{digits}g}", f"{low} to {high}"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _paragraph(text: str, indent: str = "  ") -> str:
    return fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def _distribution(name: str, output: Json, confidence: float) -> Iterator[str]:
    rows = [("", "estimate", f"{100 * confidence:g}% interval")]
    rows += [("mean", *_figure(output["mean"])), ("standard deviation", *_figure(output["sd"]))]
    rows += [(f"{100 * one['probability']:g}% quantile", *_figure(one)) for one in output["quantiles"]]
    for above, below in zip(output["exceedance"], output["non_exceedance"], strict=True):
        rows.append((f"P({name} > {above['threshold']:.12g})", *_figure(above)))
        if below["estimate"] < 0.5:
            rows.append((f"P({name} ≤ {below['threshold']:.12g})", *_figure(below)))
    return _table(rows)


def _sensitivity(found: Json) -> Iterator[str]:
    ranked = sorted(range(len(found["names"])), key=lambda j: -found["total"][j])
    rows = [("share of the variance", "alone", "in all", "95% interval", "")]
    slight = []
    for j in ranked:
        total, (lower, upper) = found["total"][j], found["total_interval"][j]
        if total < _SLIGHT and upper < _DOUBTFUL:
            slight.append(found["names"][j])
        else:
            shares = f"{found['main'][j]:6.1%}", f"{total:6.1%}", f"{lower:.1%} to {upper:.1%}"
            rows.append((found["names"][j], *shares, "#" * round(_BAR * min(total, 1))))
    if len(rows) > 1:
        yield from _table(rows)
    if slight:
        yield _paragraph(f"Under {_SLIGHT:.1%}: {', '.join(slight)}.")


def _accuracy(output: Json) -> str:
    error, spread, gain = output["estimated_error"], output["sd"]["estimate"], output["gain"]
    text = f"The surrogate's error is about {error:.2g}"
    text += (
        f", which is {100 * error / spread:.2g}% of the standard deviation." if 0 < error < spread else "."
    )
    if gain is None:
        return text
    text += f" With {gain['fewer_runs']} runs it was {gain['error_at_fewer']:.2g}"
    if gain["error_at_more"] > 0.9 * error:
        return f"{text}, so more runs may gain little. Noise in the simulator would explain that."
    steeper = gain["error_at_more"] * gain["error_at_fewer"] > 1.1 * error**2
    expected = f"{gain['error_at_more']:.2g}{' or less' if steeper else ''}"
    return f"{text}, so with {gain['more_runs']} expect about {expected}."


def goal_text(goal: Json) -> str:
    """One sentence on how near the goal is."""
    event = f"P({goal['output']} {'>' if goal['side'] == 'above' else '≤'} {goal['threshold']:.12g})"
    estimate, interval = _figure(goal["probability"])
    verdict = "meets" if goal["met"] else "does not yet meet"
    found = goal["probability"]
    reach = max(found["upper"] - found["estimate"], found["estimate"] - found["lower"])
    unchecked = not goal["met"] and 0 < reach <= goal["rel_tol"] * found["estimate"]
    reason = ": all runs lie on one side of the threshold" if unchecked else ""
    return (
        f"{event} = {estimate} ({interval}), which {verdict} the goal of ±{100 * goal['rel_tol']:g}%{reason}."
    )


def as_text(report: Json) -> str:
    """The report, with any warning first."""
    failures = report["failures"]
    lines = [f"{report['name']}: {report['done']} runs done, {report['failed']} failed"]
    if failures["count"] and not failures["clustered"]:
        lines[0] += " (in no region that stands out; they are left out)"
    for note in report["notes"]:
        lines += ["", _paragraph(f"WARNING: {note}", "")]
    if report["goal"]:
        lines += ["", _paragraph(goal_text(report["goal"]), "")]
    for name, output in report["outputs"].items():
        lines += ["", name, *_distribution(name, output, report["confidence"])]
        lines += ["", *_sensitivity(output["sensitivity"]), "", _paragraph(_accuracy(output))]
        lines += map(_paragraph, output["notes"])
    return "\n".join([*lines, "", f"Surrogate: {report['surrogate']}"])
