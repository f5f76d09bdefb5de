"""What a report is asked for, besides its tables, its losses and its models."""

from dataclasses import dataclass
from typing import Any

from bayesclf._core.errors import InputError, quote
from bayesclf._evaluation.splits import named_splitter
from bayesclf._evaluation.splitters import NamedSplitter

FOLDS = MAX_REFITS = 10


@dataclass(frozen=True)
class Request:
    """The arguments of `report` that have these names."""

    cv: Any = None
    groups: Any = None
    positive: Any = None
    capacity: Any = None
    title: str | None = None
    currency: str | None = None

    def __post_init__(self) -> None:
        for name, example in {"title": "Whom to call in May", "currency": "€"}.items():
            if not isinstance(given := getattr(self, name), str | None):
                raise InputError(
                    f'{name}={quote(given)} cannot be used. Give text, such as "{example}".'
                )

    @property
    def has_splits(self) -> bool:
        return not (self.cv is None and self.groups is None)

    @property
    def named_splitter(self) -> NamedSplitter | None:
        """The splitter, if it is one of those that `cv` can name."""
        if isinstance(self.cv, str) or (self.cv is None and self.groups is not None):
            return named_splitter(self.cv or "groups", FOLDS)
        return self.cv if isinstance(self.cv, NamedSplitter) else None
