"""Files that hold one table must be read in one way, though each is read alone."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from bayesclf._core.errors import InputError, quote
from bayesclf._io.tables.columns import Conventions

_PHRASES = {".": "a decimal point", ",": "a decimal comma"}


class Choice(NamedTuple):
    """One decision in reading a column."""

    column: str
    question: str  # the same for choices that must agree
    answer: str  # in words
    remedy: str
    binding: bool = True  # whether another answer, in any file, would put it in doubt


def choices(frame: pd.DataFrame, conventions: Conventions) -> list[Choice]:
    made = []
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column)
        if kind in ("string", "integer", "floating") and column.notna().any():
            answer = "text" if kind == "string" else "numbers"
            remedy = "Correct the text, or use --text, --numeric or --missing."
            made.append(Choice(str(name), "type", answer, remedy))
    for name, unit in conventions.units.items():
        answer = f"numbers in {unit}" if unit else "numbers without a unit"
        made.append(Choice(name, "unit", answer, "Write them in one way."))
    # Files may differ in a mark that each of them proves.
    for name, mark in (conventions.assumed | conventions.marks).items():
        remedy = "One of them leaves that in doubt, so give the mark with --decimal."
        made.append(Choice(name, "mark", _PHRASES[mark], remedy, name not in conventions.marks))
    for (name, word), missing in conventions.words.items():
        answer = f"{quote(word)} for {'a missing cell' if missing else 'a level'}"
        made.append(Choice(name, f"word {word}", answer, f"Use --missing {word}, or --text."))
    return made


def check_agreement(files: Mapping[Choice, str]) -> None:
    """Given a file in which each choice was made."""
    earlier: dict[tuple[str, str], list[Choice]] = {}
    for choice, file in files.items():
        rivals = earlier.setdefault((choice.column, choice.question), [])
        for other in rivals:
            if other.answer != choice.answer and (other.binding or choice.binding):
                raise InputError(
                    f"Column {quote(choice.column)} is read with {other.answer} in {files[other]}, "
                    f"but with {choice.answer} in {file}. {choice.remedy}"
                )
        rivals.append(choice)
