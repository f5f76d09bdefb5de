"""`bayesclf compare`, `report` and `demo`: the commands that rank the classifiers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
import pandas as pd

from bayesclf._app.cli import output, priors
from bayesclf._app.cli.inputs import (
    check_roles,
    note_imputation,
    parse_capacity,
    read_loss,
    with_weight,
)
from bayesclf._app.cli.messages import tell
from bayesclf._core.errors import InputError, listing, warn
from bayesclf._core.names import COMPARABLE_MODELS, MODELS
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.training import read_training
from bayesclf._evaluation import zoo
from bayesclf._io.files import check_output, write_atomically
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file
from bayesclf._io.tables.writer import to_csv
from bayesclf.decision._loss import actions_of, loss_on

if TYPE_CHECKING:
    from bayesclf._evaluation.study import Study

_FORMATS = {"elpd": ".1f", "se": ".1f", "elpd_diff": ".1f", "diff_se": ".1f", "weight": ".2f"}


def compare(
    data: str,
    loss: str | None,
    loss_sheet: str | None,
    models: tuple[str, ...],
    groups: str | None,
    time: str | None,
    folds: int,
    max_refits: int,
    out: str | None,
    target: str,
    weight: str | None,
    prior: str | None,
    drop: tuple[str, ...],
    ids: tuple[str, ...],
    seed: int,
    reader: Reader,
    **settings: Any,
) -> None:
    from bayesclf._evaluation.inputs import Data
    from bayesclf._evaluation.study import Study

    check_roles(target=target, weight=weight, groups=groups, time=time)
    cv, held_by = _splitter(groups, time, folds), groups or time
    settings |= priors.prior_setting(prior, models or MODELS, settings["method"])
    if out:
        check_output(out, [data, loss])
    else:
        output.check_open()
    losses, reader = read_loss(loss, loss_sheet, data, with_weight(reader, weight))
    aside = [*drop, *ids, *filter(None, [weight, held_by])]
    frame = reader.labelled(data, target, aside)
    X, y, weights = frame.drop(columns=[target, *aside]), frame[target], frame.get(weight)
    with in_file(data):
        rules = ColumnRules(needs_survey="additive" in models)
        classes = read_training(X, y, weights, rules=rules).classes
    actions_of(losses, classes.tolist())  # refuse a wrong loss before any fit
    with in_file(data):
        rows, losses = Data.read(X, y, weights), loss_on(losses, frame)
        study = Study(rows, losses, folds, max_refits, seed, cv=cv, groups=frame.get(held_by))
    names = models or zoo.default_models(len(classes))
    if zoo.IMPUTING & set(names):
        note_imputation(X.isna().sum())
    table = _rank(study, names, X, y, sample_weight=weights, **settings)
    try:
        if out:
            write_atomically(out, to_csv(table.reset_index()).encode())
    finally:
        # If one of the two cannot be written, the other still holds the result.
        output.show(_describe(table))


def report(
    data: str,
    loss: str | None,
    loss_sheet: str | None,
    models: tuple[str, ...],
    groups: str | None,
    time: str | None,
    capacity: tuple[str, ...],
    weight: str | None,
    prior: str | None,
    seed: int,
    reader: Reader,
    **arguments: Any,
) -> None:
    from bayesclf._app.report.request import FOLDS

    check_roles(target=arguments["target"], weight=weight, groups=groups, time=time)
    arguments |= {"cv": _splitter(groups, time, FOLDS), "groups": groups or time}
    arguments |= priors.prior_setting(prior, models or COMPARABLE_MODELS, arguments["method"])
    # The report is given the losses themselves, so cannot know to spare their file.
    for flag in ("out", "notebook", "save"):
        if arguments[flag] is not None:
            check_output(arguments[flag], [loss], f"--{flag}")
    losses, reader = read_loss(loss, loss_sheet, data, with_weight(reader, weight))
    _write_report(
        data=data,
        loss=losses,
        models=models or None,
        capacity=parse_capacity(capacity),
        sample_weight=weight,
        random_state=seed,
        reader=reader,
        **arguments,
    )


def demo(out: str, notebook: str | None) -> None:
    from bayesclf._app.report import demo

    _write_report(**demo.arguments(), out=out, notebook=notebook)


def _write_report(**arguments: Any) -> None:
    from bayesclf._app.report.report import make_report

    output.draw_without_windows()
    make_report(**arguments, tell=tell)
    written = [arguments[name] for name in ("out", "notebook", "save") if arguments.get(name)]
    tell("done", f"Wrote {' and '.join(written)}.")


def _splitter(groups: str | None, time: str | None, folds: int) -> Any:
    from bayesclf._evaluation.splits import named_splitter

    if groups and time:
        raise click.UsageError("Rows are held out by --groups or by --time. Give one of the two.")
    return named_splitter("groups" if groups else "later", folds) if groups or time else None


def _rank(
    study: "Study", names: Sequence[str], X: pd.DataFrame, y: pd.Series, **settings: Any
) -> pd.DataFrame:
    """The table of `compare`. A model that fails is left out; only if all fail is it an error."""

    def fit(name: str) -> Any:
        tell("fitting", name)
        classifier, note = zoo.fit_by_name(name, X, y, random_state=study.random_state, **settings)
        if note:
            tell("note", f"{name} {note}")
        return classifier

    study.run(dict.fromkeys(names), fit)
    if not study.found:
        raise InputError(study.failures[names[0]].cause)
    for name, failure in study.failures.items():
        warn(f"{name} is left out. {failure.cause}")
    table = study.table()
    table.insert(0, "method", [zoo.method_of(study.fitted[name]) for name in table.index])
    return table


def _describe(table: pd.DataFrame) -> str:
    """The table in two halves that each fit a terminal, and what it says."""
    shown = table.rename_axis(index=None).astype(object)
    for column in table.select_dtypes(float):
        style = _FORMATS.get(column, ".3f")
        shown[column] = [format(v, style) if pd.notna(v) else "-" for v in table[column]]
    ranking = ["method", *_FORMATS, "validation"]
    verdict = f"{table.index[0]} predicts best"
    if tied := zoo.tied_with_best(table):
        verdict += f", but these rows cannot tell it from {listing(tied)}"
    parts = [shown[ranking].to_string(), shown.drop(columns=ranking).to_string(), f"{verdict}."]
    return "\n\n".join(parts)
