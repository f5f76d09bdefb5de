"""What the names of a loss table's axes say of which way round it is."""

import re
from typing import Any

_TRUTH = {
    *("true", "truth", "ytrue", "groundtruth", "actual", "real", "gold", "target"),
    *("observed", "observation", "obs", "reference", "ref"),
}
_ACTION = {
    *("action", "decision", "decided", "choice", "chosen", "assigned", "classified"),
    *("predicted", "prediction", "predict", "pred", "ypred", "hat", "yhat"),
    *("estimate", "estimated", "forecast", "guess"),
}
# A file's corner cell may name both axes, the rows first: "actual \ predicted".
_BETWEEN_AXES = re.compile(r"[\\/|]|\bvs\b", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(s|class|label)$")


def looks_transposed(rows: Any, columns: Any) -> bool:
    """Whether the rows are named as true classes, or the columns as actions."""
    rows = _BETWEEN_AXES.split(str(rows))[0]
    return _meaning(rows) == "truth" or _meaning(columns) == "action"


def _meaning(name: Any) -> str | None:
    words = {word.lower() for word in _WORD.findall(str(name))}
    words |= {_ENDING.sub("", word) for word in words}
    if words & _ACTION:  # first, since an "actual decision" is one
        return "action"
    return "truth" if words & _TRUTH else None
