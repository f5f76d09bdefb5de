"""Miscalibration, in sentences."""

from bayesclf._app.pages.formatting import number, quoted, rows_of
from bayesclf._evaluation.validation.calibration import miscalibration
from bayesclf._evaluation.validation.scored import Scored

_MOST_NAMED = 3


def faults(scored: Scored, position: int | None, level: float = 0.05) -> list[str]:
    """What is wrong with the probabilities of one class, or of any, beyond chance."""
    found = miscalibration(scored, position, level)
    sentences = [
        f"{quoted(scored.classes[k])} has {rows_of(observed)}, where the probabilities expect "
        f"{number(expected)}."
        for k, observed, expected in sorted(found.totals, key=lambda total: total.expected)
    ][:_MOST_NAMED]
    if found.slope is not None and found.slope < 0:
        sentences.append(
            "The probabilities run the wrong way, as they would if they were another class's: the "
            f"calibration slope is {number(found.slope, 2)}, not 1."
        )
    elif found.slope is not None:
        fault = "too extreme" if found.slope < 1 else "not bold enough"
        sentences.append(
            f"The probabilities are {fault}: the calibration slope is {number(found.slope, 2)}, "
            "not 1."
        )
    return sentences
