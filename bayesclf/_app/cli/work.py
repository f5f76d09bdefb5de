"""What each command does."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import click

from bayesclf._app.cli import files, output
from bayesclf._app.cli.inputs import (
    complete_shares,
    may_be_in_formula,
    model_settings,
    note_imputation,
    parse_prevalence,
    with_reader,
)
from bayesclf._app.cli.messages import fail, tell
from bayesclf._core.errors import BayesclfError, BayesclfWarning, InputError, listing, quote
from bayesclf._core.unicode import refusing_surrogates
from bayesclf._data.column_rules import ColumnRules
from bayesclf._data.training import read_training
from bayesclf._estimators.access import fit_of, unwrapped
from bayesclf._estimators.loading import load_with_reading
from bayesclf._evaluation import zoo
from bayesclf._inference import archive
from bayesclf._inference.predictive.extrapolation import one_extrapolation_warning
from bayesclf._io.files import check_output, write_atomically
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file
from bayesclf._io.tables.writer import to_csv
from bayesclf.decision._loss import LossMatrix, losses_for


def run(command: Callable[..., None], arguments: dict[str, Any]) -> None:
    """Refusals and warnings go to standard error, one line each."""
    shown = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell("warning", str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", BayesclfWarning)
        warnings.showwarning = show_warning
        try:
            with refusing_surrogates():
                command(**with_reader(arguments))
        except BayesclfError as error:
            fail(str(error), 1)


def fit(
    data: tuple[str, ...],
    model: str,
    group: str | None,
    formula: str | None,
    order: tuple[str, ...],
    missing_indicators: bool,
    scheduler: str | None,
    out: str,
    target: str,
    drop: tuple[str, ...],
    ids: tuple[str, ...],
    seed: int,
    reader: Reader,
    **settings: Any,
) -> None:
    settings |= model_settings(model, group, formula, order, missing_indicators)
    if formula is not None:
        wanted = partial(may_be_in_formula, formula)
        reader = replace(reader, typing=replace(reader.typing, wanted=wanted))
    if group:
        reader = replace(reader, typing=replace(reader.typing, text=(*reader.typing.text, group)))
    classifier = zoo.new_classifier(model, random_state=seed, **settings)
    imputes = zoo.imputes(classifier) and not missing_indicators
    if scheduler is None and files.is_one_file(data):
        check_output(out, data)
        X, y = _labelled(reader, data[0], target, drop + ids)
        with in_file(data[0]):
            classifier.fit(X, y)
        if imputes:
            note_imputation(X.iloc[:, fit_of(classifier).design.schema.used].isna().sum())
        extent = f"{len(X):,} rows"
    else:
        check_output(out, paths := files.find(data))
        parts = files.partitions(paths, reader, target, drop + ids, imputing=imputes)
        with files.connected(scheduler):
            classifier.fit(parts, None)
        extent = "1 file" if len(paths) == 1 else f"{len(paths):,} files"
    archive.save(fit_of(classifier), out, {"missing": list(reader.typing.missing)})
    tell(
        "done",
        f"Fitted {model} to {extent} and {classifier.n_features_in_:,} columns, with the classes "
        f"{listing(classifier.classes_)}. Wrote {out}.",
    )


def predict(
    model: str,
    data: str,
    loss: str | None,
    prevalence: tuple[str, ...],
    uncertainty: bool,
    prob: float | None,
    ids: tuple[str, ...],
    out: str | None,
    more_shares: tuple[str, ...],
    reader: Reader,
) -> None:
    if more_shares and not prevalence:
        raise click.UsageError(f"Unexpected argument {quote(more_shares[0])}.")
    if out:
        check_output(out, [model, data, loss])
    else:
        output.check_open()
    classifier, reading = load_with_reading(model)
    shares = complete_shares(parse_prevalence(prevalence + more_shares), classifier.classes_)
    losses = LossMatrix.read(loss) if loss else None
    schema = fit_of(classifier).design.schema
    missing = (*reader.typing.missing, *reading.get("missing", ()))
    reader = replace(reader, typing=replace(reader.typing, missing=missing))
    if imputes := zoo.imputes(classifier) and unwrapped(classifier).missing != "indicator":
        for member in getattr(classifier, "estimators_", [classifier]):
            member.set_params(missing="impute")
    options = {"uncertainty": uncertainty or prob is not None, "prob": prob or 0.9}

    def pieces() -> Iterator[bytes]:
        missing_cells = 0
        for number, frame in enumerate(reader.parts_like(data, schema, verbatim=ids)):
            # Ignored identifier columns may be absent, and come back empty.
            X = frame.reindex(columns=[schema.name(column) for column in range(schema.width)])
            missing_cells += X.iloc[:, schema.used].isna().sum()
            decisions = classifier.decide(X, losses, shares, **options)
            for position, name in enumerate(dict.fromkeys(ids)):
                if name in decisions:
                    raise InputError(
                        f"--id {name} clashes with a column of the output. Rename it in {data}."
                    )
                decisions.insert(position, name, frame[name].astype(object))
            yield to_csv(decisions, header=number == 0).encode()
        if imputes:
            note_imputation(missing_cells)

    with one_extrapolation_warning():
        if out:
            write_atomically(out, pieces())
        else:
            output.write(pieces())


def compare(
    data: str,
    loss: str | None,
    models: tuple[str, ...],
    folds: int,
    max_refits: int,
    out: str | None,
    target: str,
    drop: tuple[str, ...],
    ids: tuple[str, ...],
    seed: int,
    reader: Reader,
    **settings: Any,
) -> None:
    from bayesclf._app.cli import comparison
    from bayesclf._evaluation.inputs import Data
    from bayesclf._evaluation.study import Study

    if out:
        check_output(out, [data, loss])
    else:
        output.check_open()
    X, y = _labelled(reader, data, target, drop + ids)
    losses = LossMatrix.read(loss) if loss else None
    with in_file(data):
        classes = read_training(X, y, rules=ColumnRules(needs_survey="additive" in models)).classes
    losses_for(losses, classes.tolist())  # refuse a wrong loss before any fit
    names = models or zoo.default_models(len(classes))
    if zoo.IMPUTING & set(names):
        note_imputation(X.isna().sum())
    study = Study(Data.read(X, y, None), losses, folds, max_refits, seed)
    table = comparison.rank(study, names, X, y, **settings)
    try:
        if out:
            write_atomically(out, to_csv(table.reset_index()).encode())
    finally:
        # If one of the two cannot be written, the other still holds the result.
        output.show(comparison.describe(table))


def report(seed: int, models: tuple[str, ...], **arguments: Any) -> None:
    _write_report(random_state=seed, models=models or None, **arguments)


def demo(out: str, notebook: str | None) -> None:
    from bayesclf._app.report import demo

    _write_report(**demo.arguments(), out=out, notebook=notebook)


def _write_report(**arguments: Any) -> None:
    import matplotlib

    from bayesclf._app.report.report import make_report

    matplotlib.use("agg")  # a command opens no window
    make_report(**arguments, tell=tell)
    written = [arguments[name] for name in ("out", "notebook") if arguments[name]]
    tell("done", f"Wrote {' and '.join(written)}.")


def _labelled(reader: Reader, path: str, target: str, drop: tuple[str, ...]) -> tuple[Any, Any]:
    frame = reader.labelled(path, target, drop)
    return frame.drop(columns=[target, *drop]), frame[target]
