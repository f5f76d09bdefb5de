"""`bayesclf predict`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import click
import pandas as pd

from bayesclf._app.cli import output
from bayesclf._app.cli.inputs import parse_capacity, parse_prevalence, read_loss
from bayesclf._app.cli.messages import tell
from bayesclf._app.cli.saved import SavedModel
from bayesclf._core.errors import InputError, quote
from bayesclf._data.labels import locate
from bayesclf._estimators.parts import Part, decide_in_parts
from bayesclf._inference.predictive.extrapolation import one_extrapolation_warning
from bayesclf._io.files import check_output, write_atomically
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.writer import to_csv
from bayesclf.decision._loss import loss_on


def predict(
    model: str,
    data: str,
    loss: str | None,
    loss_sheet: str | None,
    capacity: tuple[str, ...],
    prevalence: tuple[str, ...],
    reasons: int | None,
    positive: str | None,
    uncertainty: bool,
    prob: float | None,
    ids: tuple[str, ...],
    out: str | None,
    more_pairs: tuple[str, ...],
    reader: Reader,
) -> None:
    if more_pairs and bool(prevalence) == bool(capacity):
        raise click.UsageError(f"Unexpected argument {quote(more_pairs[0])}.")
    if positive is not None and reasons is None:
        raise click.UsageError("--positive says what the reasons are for. Add --reasons 3.")
    if out:
        check_output(out, [model, data, loss])
    else:
        output.check_open()
    shares = parse_prevalence(prevalence and prevalence + more_pairs)
    limits = parse_capacity(capacity and capacity + more_pairs)
    losses, reader = read_loss(loss, loss_sheet, data, reader)
    saved = SavedModel.open(model, reader)
    mass = prob or (0.9 if uncertainty else None)

    def parts() -> Iterator[Part]:
        for frame in saved.parts(data, ids):
            yield Part(saved.features(frame), loss_on(losses, frame), frame[[*dict.fromkeys(ids)]])

    def pieces() -> Iterator[bytes]:
        taken, prices = Counter[Any](), {}
        decided = decide_in_parts(saved.classifier, parts(), shares, limits, mass)
        for number, (part, decisions) in enumerate(decided):
            if limits:
                taken.update(decisions["action"].value_counts().to_dict())
                prices = decisions.attrs["shadow_prices"]
            columns = [part.carried.astype(object), decisions]
            if reasons:
                columns.append(saved.classifier.reasons(part.X, reasons, positive))
            yield to_csv(_side_by_side(columns, data), header=number == 0).encode()
        if limits:
            _note_limits(limits, taken, prices)

    with one_extrapolation_warning():
        if out:
            write_atomically(out, pieces())
        else:
            output.write(pieces())


def _side_by_side(columns: list[pd.DataFrame], path: str) -> pd.DataFrame:
    table = pd.concat([each.reset_index(drop=True) for each in columns], axis=1)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise InputError(
            f"--id {twice[0]} clashes with a column of the output. Rename it in {path}."
        )
    return table


def _note_limits(limits: dict[str, Any], taken: Counter[Any], prices: dict[Any, float]) -> None:
    for name, limit in limits.items():
        action = [*prices][locate([name], prices)[0]]
        worth = "save nothing"
        if prices[action]:
            worth = f"lower the total expected loss by {prices[action]:,.6g}"
        tell(
            "note",
            f"{quote(action)} goes to {taken[action]:,} of {taken.total():,} rows, under a limit "
            f"of {limit:,}. One more would {worth}.",
        )
