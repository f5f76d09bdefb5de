"""A model file, and data that is read as its training data was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesclf._app.cli.inputs import note_imputation, retyped
from bayesclf._core.errors import InputError
from bayesclf._data.schema import Schema
from bayesclf._estimators.access import fit_of, uncalibrated, unwrapped
from bayesclf._estimators.loading import load_with_reading
from bayesclf._evaluation import zoo
from bayesclf._io.tables.labelled import Reader


@dataclass(frozen=True)
class SavedModel:
    classifier: Any
    schema: Schema
    reader: Reader  # which also knows the training file's words for a missing value
    imputes: bool

    @classmethod
    def open(cls, path: str, reader: Reader) -> "SavedModel":
        classifier, reading = load_with_reading(path)
        base = uncalibrated(classifier)
        if imputes := zoo.imputes(base) and unwrapped(base).missing != "indicator":
            for member in getattr(base, "estimators_", [base]):
                member.set_params(missing="impute")
        missing = [*dict.fromkeys([*reader.typing.missing, *reading.get("missing", ())])]
        return cls(
            classifier, fit_of(base).design.schema, retyped(reader, missing=missing), imputes
        )

    def parts(self, path: str, verbatim: Sequence[str]) -> Iterator[pd.DataFrame]:
        missing_cells = 0
        for frame in self.reader.parts_like(path, self.schema, verbatim):
            missing_cells += self._missing_cells(frame)
            yield frame
        if self.imputes:
            note_imputation(missing_cells)

    def labelled(
        self, path: str, target: str, weight: str | None, verbatim: Sequence[str] = ()
    ) -> pd.DataFrame:
        """A whole file, whose labels are read as the classes were."""
        if target in map(self.schema.name, self.schema.used):
            raise InputError(
                f"--target {target} is one of the model's features. Give the column of the classes."
            )
        text, numbers = [*verbatim], [weight] if weight else []
        (text if isinstance(self.classifier.classes_[0], str) else numbers).append(target)
        (frame,) = self.reader.parts_like(path, self.schema, text, numbers, in_parts=False)
        if self.imputes:
            note_imputation(self._missing_cells(frame))
        return frame

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        # Ignored identifier columns may be absent, and come back empty.
        return frame.reindex(columns=[*map(self.schema.name, range(self.schema.width))])

    def _missing_cells(self, frame: pd.DataFrame) -> pd.Series:
        return frame[[*map(self.schema.name, self.schema.used)]].isna().sum()
