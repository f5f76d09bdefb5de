"""The arguments of each command. Showing them must not wait for the numerical libraries."""

from typing import Any

import click

from bayesclf._app.cli import options
from bayesclf._core.names import MODELS, MORE_MODELS


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bayesclf")
def bayesclf() -> None:
    """Probabilistic classifiers, and decisions under unequal costs.

    DATA is a table: CSV or other text, a workbook, Parquet, Feather, Stata or SAS, perhaps
    compressed.
    """


@bayesclf.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--model", type=click.Choice(MODELS + MORE_MODELS), default="logistic", show_default=True
)
@click.option("--group", metavar="COL", help="The column of the groups, for the model multilevel.")
@click.option(
    "--formula", metavar="TEXT", help="The terms of a regression, such as 's(age) + sex'."
)
@click.option(
    "--order",
    multiple=True,
    metavar="CLASSES",
    help="For the model ordinal: low,mid,high, or once for each class from lowest to highest.",
)
@click.option(
    "--missing-indicators",
    is_flag=True,
    help="Give a regression a term for each column's being missing.",
)
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers see DATA.")
@click.option("--out", metavar="FILE", required=True, help="The model file to write.")
@options.training(method="map")
@options.reading
def fit(**arguments: Any) -> None:
    """Fit a classifier to DATA and save it.

    DATA may also be a folder, a pattern or several files of Parquet or CSV. Dask then reads them
    part by part, so they may be larger than memory.
    """
    _run("fit", arguments)


@bayesclf.command()
@click.argument("model")
@click.argument("data")
@options.loss
@options.capacity
@click.option(
    "--prevalence",
    multiple=True,
    metavar="CLASS=SHARE",
    help="A class's share among these rows. Give every class, or all but one.",
)
@click.option(
    "--reasons",
    type=click.IntRange(1),
    metavar="COUNT",
    help="Add so many of the main reasons for each row's probability.",
)
@click.option("--positive", metavar="CLASS", help="The class that the reasons speak for.")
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
@click.argument("more_pairs", nargs=-1, metavar="")
@options.reading
def predict(**arguments: Any) -> None:
    """Write a decision and the class probabilities for each row of DATA, as CSV."""
    _run("predict", arguments)


@bayesclf.command()
@click.argument("paths", nargs=-1, required=True, metavar="[MODEL] DATA")
@options.target
@click.option(
    "--probability",
    multiple=True,
    metavar="COL",
    help="In place of MODEL: the positive class's probability, or CLASS=COL for each class.",
)
@options.loss
@options.capacity
@click.option("--by", metavar="COL", help="Also score each subgroup of this column.")
@options.positive
@options.weight
@options.title
@click.option("--out", metavar="FILE", default="validation.html", show_default=True)
@click.option("--metrics", metavar="FILE", help="Also write the table of metrics here, as CSV.")
@options.reading
def validate(**arguments: Any) -> None:
    """Score a saved model, or anybody's probabilities, on the new rows of DATA.

    Nothing is refitted. It prints the answer and the metrics, and writes one HTML page.
    """
    _run("validate", arguments)


@bayesclf.command()
@click.argument("model")
@click.argument("data")
@options.target
@click.option(
    "--intercept-only", is_flag=True, help="Mend the general level of the risks, not their spread."
)
@options.weight
@click.option("--out", metavar="FILE", required=True, help="The model file to write.")
@options.reading
def recalibrate(**arguments: Any) -> None:
    """Give a saved model's log-odds a new intercept and slope, from the new rows of DATA."""
    _run("recalibrate", arguments)


@bayesclf.command()
@click.argument("data")
@options.loss
@options.models
@options.holding_out
@click.option(
    "--folds",
    type=click.IntRange(2),
    default=10,
    show_default=True,
    help="For point estimates, groups and periods.",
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
def compare(**arguments: Any) -> None:
    """Rank the classifiers by how well they predict each row of DATA when it is left out.

    The method auto is exact for generative models and laplace for the others. Where that is not
    possible or not reliable it is map, scored by cross-validation, as it always is for additive.
    """
    _run("compare", arguments)


@bayesclf.command()
@click.argument("data")
@click.option("--test", metavar="FILE", help="Rows to score. By default, DATA's, each left out.")
@options.holding_out
@options.loss
@options.capacity
@options.positive
@options.title
@click.option("--currency", metavar="TEXT", help="The unit of the losses, such as $ or EUR.")
@click.option("--save", metavar="FILE", help="Also write the recommended model here.")
@options.page
@options.notebook
@options.models
@options.training(method="auto")
@options.reading
def report(**arguments: Any) -> None:
    """Fit the classifiers to DATA, and write one HTML page that says which to use and why.

    The method auto is exact for generative models, and NUTS for logistic regression if that is
    small. Otherwise it is as for compare.
    """
    _run("report", arguments)


@bayesclf.command()
@options.page
@options.notebook
def demo(**arguments: Any) -> None:
    """Write the report for a bundled table: a penguin's sex from its measurements."""
    _run("demo", arguments)


def _run(command: str, arguments: dict[str, Any]) -> None:
    from bayesclf._app.cli import work

    work.run(command, arguments)
