"""The commands `fit`, `predict`, `compare`, `report` and `demo`."""

import sys
from dataclasses import replace
from typing import Any

import click

from bayesclf._cli import options
from bayesclf._cli.inputs import note_imputation, parse_prevalence, tell
from bayesclf._comparison import zoo
from bayesclf._data.labels import locate
from bayesclf._errors import InputError, listing, quote
from bayesclf._estimators import persistence
from bayesclf._estimators.logistic import LogisticRegression
from bayesclf._estimators.one_vs_rest import first_member
from bayesclf._estimators.training import read_training
from bayesclf._files import check_output, write_atomically
from bayesclf._loss import LossMatrix, losses_for
from bayesclf._tables.labelled import Reader
from bayesclf._tables.reader import in_file
from bayesclf._tables.writer import to_csv


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bayesclf")
def bayesclf() -> None:
    """Probabilistic classifiers, and decisions under unequal costs.

    DATA is a CSV, TSV, xlsx or Parquet file with a header row.
    """


@bayesclf.command()
@click.argument("data")
@click.option("--model", type=click.Choice(zoo.MODELS), default="logistic", show_default=True)
@click.option("--out", metavar="FILE", required=True, help="The model file to write.")
@options.training(method="map")
@options.reading
def fit(
    data: str,
    model: str,
    out: str,
    target: str,
    drop: tuple[str, ...],
    ids: tuple[str, ...],
    seed: int,
    reader: Reader,
    **settings: Any,
) -> None:
    """Fit a classifier to DATA and save it."""
    check_output(out, [data])
    X, y = _labelled(reader, data, target, drop + ids)
    with in_file(data):
        classifier = zoo.new_classifier(model, random_state=seed, **settings).fit(X, y)
    if isinstance(first_member(classifier), LogisticRegression):
        note_imputation(X)
    persistence.save(classifier, out, {"missing": list(reader.typing.missing)})
    tell(
        "done",
        f"Fitted {model} to {len(X):,} rows and {X.shape[1]:,} columns, with the classes "
        f"{listing(classifier.classes_)}. Wrote {out}.",
    )


@bayesclf.command()
@click.argument("model")
@click.argument("data")
@options.loss
@click.option(
    "--prevalence",
    multiple=True,
    metavar="CLASS=SHARE",
    help="A class's share among these rows. Give every class, or all but one.",
)
@click.option(
    "--uncertainty", is_flag=True, help="Add intervals, stability and the value of information."
)
@click.option(
    "--prob",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The mass of those intervals; 0.9 by default. Implies --uncertainty.",
)
@click.option("--id", "ids", multiple=True, metavar="COL", help="A column to copy to the output.")
@click.option("--out", metavar="FILE", help="Write here instead of to standard output.")
@click.argument("more_shares", nargs=-1, metavar="")
@options.reading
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
    """Write a decision and the class probabilities for each row of DATA, as CSV."""
    if more_shares and not prevalence:
        raise click.UsageError(f"Unexpected argument {quote(more_shares[0])}.")
    if out:
        check_output(out, [model, data, loss])
    classifier, reading = persistence.load_with_reading(model)
    shares = _complete(parse_prevalence(prevalence + more_shares), classifier.classes_)
    losses = LossMatrix.read(loss) if loss else None
    member = first_member(classifier)
    schema = member._model.schema
    missing = (*reader.typing.missing, *reading.get("missing", ()))
    reader = replace(reader, typing=replace(reader.typing, missing=missing))
    frame = reader.like(data, schema, verbatim=ids)
    # Ignored identifier columns may be absent, and come back empty.
    X = frame.reindex(columns=[schema.name(column) for column in range(schema.width)])
    if isinstance(member, LogisticRegression):
        member.set_params(missing="impute")
        note_imputation(X.iloc[:, schema.used])
    decisions = classifier.decide(
        X, losses, shares, uncertainty=uncertainty or prob is not None, prob=prob or 0.9
    )
    for position, name in enumerate(dict.fromkeys(ids)):
        if name in decisions:
            raise InputError(
                f"--id {name} clashes with a column of the output. Rename it in {data}."
            )
        decisions.insert(position, name, frame[name].astype(object))
    content = to_csv(decisions).encode()
    if out:
        write_atomically(out, content)
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()


@bayesclf.command()
@click.argument("data")
@options.loss
@options.models
@click.option(
    "--folds", type=click.IntRange(2), default=10, show_default=True, help="For point estimates."
)
@click.option(
    "--max-refits",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="For each posterior.",
)
@click.option("--out", metavar="FILE", help="Also write the whole table here, as CSV.")
@options.training(method="auto")
@options.reading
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
    """Rank the classifiers by how well they predict each row of DATA when it is left out.

    The method auto is exact for generative models and laplace for the others. Where that is not
    possible or not reliable it is map, scored by cross-validation.
    """
    from bayesclf._cli import ranking

    if out:
        check_output(out, [data, loss])
    X, y = _labelled(reader, data, target, drop + ids)
    losses = LossMatrix.read(loss) if loss else None
    with in_file(data):
        classes = read_training(X, y, None, lambda _: ()).classes
    losses_for(losses, classes.tolist())  # refuse a wrong loss before any fit
    names = models or zoo.default_models(len(classes))
    if zoo.IMPUTING & set(names):
        note_imputation(X)
    table = ranking.rank(names, X, y, losses, folds, max_refits, random_state=seed, **settings)
    click.echo(ranking.describe(table))
    if out:
        write_atomically(out, to_csv(table.reset_index()).encode())


@bayesclf.command()
@click.argument("data")
@click.option("--test", metavar="FILE", help="Rows to score. By default, DATA's, each left out.")
@options.loss
@options.page
@options.notebook
@options.models
@options.training(method="auto")
@options.reading
def report(seed: int, models: tuple[str, ...], **arguments: Any) -> None:
    """Fit every classifier to DATA, and write one HTML page that says which to use and why.

    The method auto is exact for generative models, and NUTS for logistic regression if that is
    small. Otherwise it is as for compare.
    """
    _write_report(random_state=seed, models=models or None, **arguments)


@bayesclf.command()
@options.page
@options.notebook
def demo(out: str, notebook: str | None) -> None:
    """Write the report for a bundled table: a penguin's sex from its measurements."""
    from bayesclf._report import demo

    _write_report(**demo.arguments(), out=out, notebook=notebook)


def _write_report(**arguments: Any) -> None:
    import matplotlib

    from bayesclf._report.report import make_report

    matplotlib.use("agg")  # a command opens no window
    make_report(**arguments, tell=tell)
    written = [arguments[name] for name in ("out", "notebook") if arguments[name]]
    tell("done", f"Wrote {' and '.join(written)}.")


def _labelled(reader: Reader, path: str, target: str, drop: tuple[str, ...]) -> tuple[Any, Any]:
    frame = reader.labelled(path, target, drop)
    return frame.drop(columns=[target, *drop]), frame[target]


def _complete(shares: dict[Any, float] | None, classes: Any) -> dict[Any, float] | None:
    """Give what is left to the one class that was not named."""
    if shares is None:
        return None
    found = locate(shares, classes)
    rest = [label for position, label in enumerate(classes) if position not in found]
    if len(rest) == 1 and min(found) >= 0 and sum(shares.values()) <= 1:
        return {**shares, rest[0]: 1 - sum(shares.values())}
    return shares
