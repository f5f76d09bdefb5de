"""Flags that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from bayesclf._core.names import COMPARABLE_MODELS, METHODS, PRIORS

Command = Callable[..., Any]


def _apply(command: Command, *options: Callable[[Command], Command]) -> Command:
    return reduce(lambda decorated, option: option(decorated), reversed(options), command)


def reading(command: Command) -> Command:
    """Add the flags of `read_table`."""
    return _apply(
        command,
        click.option("--separator", help="The character between cells, or 'tab'."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option("--encoding", help="The text encoding, such as cp1250."),
        click.option("--sheet", help="The sheet of a workbook."),
        click.option("--header-line", type=click.IntRange(1), help="The line of the column names."),
        click.option("--no-header", is_flag=True, help="No names: the columns are x0, x1, ..."),
        click.option(
            "--missing", multiple=True, metavar="WORD", help="Also means a missing value."
        ),
        click.option("--keep-blank-rows", is_flag=True, help="Keep rows of bare separators."),
    )


def training(method: str) -> Callable[[Command], Command]:
    """Add the flags that choose the columns and the method of a fit."""
    count = click.IntRange(1)
    return lambda command: _apply(
        command,
        target,
        weight,
        click.option("--drop", multiple=True, metavar="COL", help="Not a feature."),
        click.option("--id", "ids", multiple=True, metavar="COL", help="Names the rows."),
        click.option("--text", multiple=True, metavar="COL", help="Holds categories, as typed."),
        click.option("--numeric", multiple=True, metavar="COL", help="Holds numbers."),
        click.option(
            "--method",
            type=click.Choice([*dict.fromkeys([*METHODS, method])]),
            default=method,
            show_default=True,
        ),
        click.option(
            "--prior",
            type=click.Choice(PRIORS),
            help="By default weak. From normal on, for regressions.",
        ),
        click.option(
            "--draws", type=count, default=1000, show_default=True, help="For each chain."
        ),
        click.option("--chains", type=count, default=4, show_default=True),
        click.option("--seed", type=click.IntRange(0), default=0, show_default=True),
    )


def loss(command: Command) -> Command:
    return _apply(
        command,
        click.option(
            "--loss",
            metavar="FILE",
            help="Losses: actions in rows, true classes in the header. A cell may be 0.6*COL + 5.",
        ),
        click.option(
            "--loss-sheet",
            metavar="NAME",
            help="The sheet of the losses, in --loss or else in DATA.",
        ),
    )


def holding_out(command: Command) -> Command:
    return _apply(
        command,
        click.option("--groups", metavar="COL", help="Hold out whole groups, such as hospitals."),
        click.option("--time", metavar="COL", help="Predict each period from the earlier ones."),
    )


target = click.option("--target", required=True, metavar="COL", help="The column of the classes.")
weight = click.option("--weight", metavar="COL", help="How many times each row counts.")
positive = click.option("--positive", metavar="CLASS", help="The class that is the event.")
title = click.option("--title", metavar="TEXT", help="The heading of the page.")
capacity = click.option(
    "--capacity", multiple=True, metavar="ACTION=ROWS", help="The most rows that may get an action."
)
models = click.option(
    "--model",
    "models",
    type=click.Choice(COMPARABLE_MODELS),
    multiple=True,
    help="By default all, but compare leaves out additive.",
)
page = click.option("--out", metavar="FILE", default="report.html", show_default=True)
notebook = click.option("--notebook", metavar="FILE", help="Also write an executed notebook here.")
