"""`bayesclf validate` and `bayesclf recalibrate`: a model on new rows with known classes."""

from collections.abc import Sequence
from typing import Any

import click
import pandas as pd

from bayesclf._app.cli import output
from bayesclf._app.cli.inputs import check_roles, parse_capacity, read_loss, retyped
from bayesclf._app.cli.messages import tell
from bayesclf._app.cli.saved import SavedModel
from bayesclf._app.pages.formatting import number
from bayesclf._core.errors import InputError, collected_warnings, warn
from bayesclf._data.labels import locate, name_rows
from bayesclf._estimators.access import save, uncalibrated
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._io.files import as_path, check_output, write_atomically
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file
from bayesclf._io.tables.writer import to_csv
from bayesclf.decision._loss import LossMatrix, actions_of, loss_on

_MOST_NOTES, _MOST_SUBGROUPS = 5, 20
_BY_SUBGROUP = ("auc", "log_loss", "calibration_slope", "observed_over_expected", "cost")


def validate(
    paths: tuple[str, ...],
    target: str,
    probability: tuple[str, ...],
    loss: str | None,
    loss_sheet: str | None,
    capacity: tuple[str, ...],
    by: str | None,
    positive: str | None,
    weight: str | None,
    title: str | None,
    out: str,
    metrics: str | None,
    reader: Reader,
) -> None:
    from bayesclf._app.validation.validate import validate as score

    if len(paths) != (1 if probability else 2):
        raise click.UsageError("Give MODEL and DATA, or DATA alone with --probability COL.")
    check_roles(target=target, weight=weight)
    check_output(out, [*paths, loss])
    if metrics:
        check_output(metrics, [*paths, loss], "--metrics")
        if as_path(metrics).resolve() == as_path(out).resolve():
            raise InputError(f"The page and the metrics would both be {out}. Give two names.")
    data, subgroups = paths[-1], [by] if by else []
    losses, reader = read_loss(loss, loss_sheet, data, reader)
    if probability:
        pairs = _probability_pairs(probability)
        if len(pairs) == 1 and pairs[0][0]:
            if positive not in (None, pairs[0][0]):
                raise click.UsageError("One --probability is that of --positive. Name one class.")
            positive = pairs[0][0]
        frame, source = _probabilities(data, pairs, target, weight, subgroups, reader)
        X, classes = None, _classes(source, frame[target], losses)
    else:
        saved = SavedModel.open(paths[0], reader)
        actions_of(losses, saved.classifier.classes_.tolist())  # a wrong loss is not DATA's fault
        frame = saved.labelled(data, target, weight, subgroups)
        source, X, classes = saved.classifier, saved.features(frame), None
    with in_file(data), collected_warnings() as cautions:
        _check_rows(frame)
        result = score(
            source,
            X,
            frame[target],
            loss_on(losses, frame),
            positive,
            frame[by] if by else None,
            capacity=parse_capacity(capacity),
            sample_weight=frame[weight] if weight else None,
            classes=classes,
            title=title,
        )
    for caution in cautions:
        warn(caution)
    output.draw_without_windows()
    try:
        result.save(out)
        if metrics:
            write_atomically(metrics, to_csv(result.metrics.reset_index(names="metric")).encode())
    finally:
        # If a file cannot be written, the terminal still has the result.
        output.show(_describe(result))
    gaps = [note for note in result.notes if note not in cautions]
    for gap in gaps[:_MOST_NOTES]:
        tell("note", gap)
    if len(gaps) > _MOST_NOTES:
        tell("note", f"Other figures have gaps too, for {len(gaps) - _MOST_NOTES:,} more reasons.")
    tell("done", f"Wrote {' and '.join(filter(None, [out, metrics]))}.")


def recalibrate(
    model: str,
    data: str,
    target: str,
    intercept_only: bool,
    weight: str | None,
    out: str,
    reader: Reader,
) -> None:
    check_roles(target=target, weight=weight)
    check_output(out, [model, data])
    saved = SavedModel.open(model, reader)
    frame, original = saved.labelled(data, target, weight), uncalibrated(saved.classifier)
    with in_file(data):
        _check_rows(frame)
        new = Recalibrated(original, slope=not intercept_only)
        new.fit(saved.features(frame), frame[target], frame[weight] if weight else None)
    if original is not saved.classifier:
        tell("note", f"{model} was recalibrated already. This correction replaces that one.")
    save(new, out, {"missing": list(saved.reader.typing.missing)})
    output.show(_as_text(new.summary()))
    tell("done", f"Recalibrated {model} on {len(frame):,} rows. Wrote {out}.")


def _probability_pairs(given: Sequence[str]) -> list[tuple[str, str]]:
    """The class, if it is named, and the column. A class such as <=50K may hold the sign too."""
    pairs = [each.rpartition("=")[::2] for each in given]
    if len(pairs) > 1 and not all(label for label, _ in pairs):
        raise click.UsageError("With several, write each as --probability CLASS=COL.")
    return pairs


def _probabilities(
    path: str,
    pairs: Sequence[tuple[str, str]],
    target: str,
    weight: str | None,
    verbatim: Sequence[str],
    reader: Reader,
) -> tuple[pd.DataFrame, pd.Series | pd.DataFrame]:
    """The table, and its column for the positive class or its columns by class."""
    labels, columns = (list(each) for each in zip(*pairs, strict=True))
    numeric = [*columns, *filter(None, [weight])]
    reader = retyped(reader, text=[name for name in verbatim if name not in (target, *numeric)])
    required = [target, *numeric, *verbatim]
    (table,) = reader.read(path, numeric=numeric, required=required, wanted=required.__contains__)
    frame = table.frame
    for name in columns:
        if (bad := ~frame[name].astype(float).between(0, 1)).any():
            raise InputError(
                f"{path}: Column {name!r} is empty or not between 0 and 1 in "
                f"{name_rows(frame.index, bad)}. Give a probability for each row; write a "
                "percentage with its sign, as in 12%."
            )
    if len(columns) == 1:
        return frame, frame[columns[0]].rename(None)  # the flags say whose they are
    # A flag can only spell a class, which the file may hold as a number.
    present = frame[target].dropna().unique().tolist()
    found = zip(labels, locate(labels, present), strict=True)
    return frame, frame[columns].set_axis([present[k] if k >= 0 else a for a, k in found], axis=1)


def _classes(probabilities: Any, y: pd.Series, loss: LossMatrix | None) -> Any:
    """Those of the loss, where the labels alone do not show what a single column is about."""
    if loss and loss.classes and isinstance(probabilities, pd.Series) and y.nunique() == 1:
        return sorted(loss.classes)
    return None


def _check_rows(frame: pd.DataFrame) -> None:
    if frame.empty:
        raise InputError("It has no rows. Give a table of rows with known classes.")


def _describe(result: Any) -> str:
    parts = [repr(result), _as_text(result.metrics)]
    if (table := result.by_subgroup) is not None:
        estimates = table["estimate"].unstack(sort=False).filter(_BY_SUBGROUP)
        if len(estimates) <= _MOST_SUBGROUPS:
            parts.append(_as_text(estimates.rename_axis(columns=estimates.index.name)))
    return "\n\n".join(parts)


def _as_text(table: pd.DataFrame) -> str:
    shown = table.map(lambda value: "-" if pd.isna(value) else number(value, 4))
    return shown.rename_axis(index=None).to_string()
