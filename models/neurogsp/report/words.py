"""Numbers and lists, as a reader wants them."""

import math
from collections.abc import Iterable, Mapping

ABSENT = "\u2013"
METRIC_TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log-loss",
    "brier": "Brier score",
}


def number(value: float | None) -> str:
    """Three decimals for the usual scores, three significant digits for the very small."""
    if value is None or math.isnan(value):
        return ABSENT
    size = abs(value)
    if isinstance(value, int) or 1000 <= size < 1e9:
        return f"{value:,.0f}"
    if size >= 1e9 or 0 < size < 0.001:
        return f"{value:.2e}"
    return f"{value:.{1 if size >= 10 else 4 if 0 < size < 0.01 else 3}f}"


def decimal(value: float | None) -> str:
    return ABSENT if value is None else f"{value:z.2f}"


def percent(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.0%}"


def with_interval(value: float, low: float, high: float) -> str:
    return f"{decimal(value)} ({decimal(low)} to {decimal(high)})"


def p_value(value: float | None) -> str:
    if value is None:
        return ABSENT
    # Two digits would round 0.0504 down to the threshold that it misses.
    return f"{value:.3g}" if 0.045 < value < 0.055 else f"{value:.2g}"


def p_equals(value: float) -> str:
    """For a sentence, in which it must not break across lines."""
    text = "p < 0.0001" if value < 0.0001 else f"p = {p_value(value)}"
    return text.replace(" ", "\u00a0")


def metric_name(metric: str) -> str:
    """For the middle of a sentence."""
    title = METRIC_TITLES[metric]
    return title if metric in ("auc", "brier") else title.lower()


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 10) -> str:
    words = list(names)
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def class_sizes(counts: Mapping[str, int]) -> str:
    """A class whose name is a number must not run into its count."""
    return ", ".join(
        f"{size:,} {name if name[:1].isalpha() else f'of class {name}'}"
        for name, size in counts.items()
    )


def sentences(*parts: object) -> str:
    """Leaves out what is not text, so that `condition and "Sentence."` can be a part."""
    return " ".join(part for part in parts if part and isinstance(part, str))
