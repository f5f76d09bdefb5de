"""From rows that come in parts, one after another or on many machines, to one `Training`."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from bayesclf._core import blocks
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._data.schema import WITNESSES, Schema
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import Summary
from bayesclf._data.streaming.summarised_rows import Totals, as_rows
from bayesclf._data.targets import check_classes
from bayesclf._data.training import Observed, Training, read_part
from bayesclf._inference.protocol import Model
from bayesclf._io.partitions import Partitions


def summariser(classifier: Any, earlier: Schema | None) -> Callable[[Any, Any, Any], Summary]:
    """From X, y and the weights of a part to its summary. It holds no fit, so is small to send."""
    blank = type(classifier)(**classifier.get_params(deep=False))

    def summarise(X: Any, y: Any, sample_weight: Any) -> Summary:
        owner = type(blank).__name__
        part = read_part(X, y, sample_weight, blank._categorical_columns, earlier, owner)
        blank._check_part(part)
        return blank._summarise(part)

    return summarise


def training_from(summary: Summary, categorical: Callable[[Source], Collection[int]]) -> Training:
    check_classes(summary.classes)
    schema, rows = as_rows(summary, categorical)
    return Training(schema, rows, summary.classes, WITNESSES, summary.types)


def visiting(rows: Rows, partitions: Partitions, model: Model) -> None:
    """Let prepared totals sum work over the real rows, prepared in the same way."""
    assert isinstance(rows, Totals)
    prepare = partial(_prepared, model, rows.summary.classes, rows.y, rows.classes)
    rows.visit = lambda work: partitions.fold(lambda *part: work(prepare(*part)), blocks.add)


def _prepared(
    model: Model, labels: Array, recoded: Array, classes: tuple[str, ...], *part: Any
) -> Rows:
    observed = Observed.read(part[0], part[1], part[2], labels)
    policy = "appeared on reading the rows again. The data must not change during a fit"
    table = model.schema.view(observed.source, "the fit", policy)[0]
    x = model.prepare(table, observed.source.index)
    return Rows(x, recoded[observed.y], observed.weights, classes)
