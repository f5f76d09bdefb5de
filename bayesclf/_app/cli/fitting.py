"""`bayesclf fit`."""

from functools import partial
from typing import Any

from bayesclf._app.cli import files
from bayesclf._app.cli.inputs import (
    check_roles,
    may_be_in_formula,
    model_settings,
    note_imputation,
    retyped,
    with_weight,
)
from bayesclf._app.cli.messages import tell
from bayesclf._app.cli.priors import prior_setting
from bayesclf._core.errors import listing
from bayesclf._estimators.access import fit_of, save
from bayesclf._evaluation import zoo
from bayesclf._io.files import check_output
from bayesclf._io.tables.labelled import Reader
from bayesclf._io.tables.reader import in_file


def fit(
    data: tuple[str, ...],
    model: str,
    group: str | None,
    formula: str | None,
    order: tuple[str, ...],
    missing_indicators: bool,
    prior: str | None,
    scheduler: str | None,
    out: str,
    target: str,
    weight: str | None,
    drop: tuple[str, ...],
    ids: tuple[str, ...],
    seed: int,
    reader: Reader,
    **settings: Any,
) -> None:
    check_roles(target=target, weight=weight, group=group)
    settings |= model_settings(model, group, formula, order, missing_indicators)
    settings |= prior_setting(prior, [model], settings["method"])
    if formula is not None:
        reader = retyped(reader, wanted=partial(may_be_in_formula, formula))
    if group:
        reader = retyped(reader, text=(*reader.typing.text, group))
    reader, aside = with_weight(reader, weight), [*drop, *ids, *filter(None, [weight])]
    classifier = zoo.new_classifier(model, random_state=seed, **settings)
    imputes = zoo.imputes(classifier) and not missing_indicators
    if scheduler is None and files.is_one_file(data):
        check_output(out, data)
        frame = reader.labelled(data[0], target, aside)
        X = frame.drop(columns=[target, *aside])
        with in_file(data[0]):
            classifier.fit(X, frame[target], frame[weight] if weight else None)
        if imputes:
            note_imputation(X.iloc[:, fit_of(classifier).design.schema.used].isna().sum())
        extent = f"{len(X):,} rows"
    else:
        check_output(out, paths := files.find(data))
        parts = files.partitions(paths, reader, target, aside, weight, imputing=imputes)
        with files.connected(scheduler):
            classifier.fit(parts, None)
        extent = "1 file" if len(paths) == 1 else f"{len(paths):,} files"
    save(classifier, out, {"missing": list(reader.typing.missing)})
    tell(
        "done",
        f"Fitted {model} to {extent} and {classifier.n_features_in_:,} columns, with the classes "
        f"{listing(classifier.classes_)}. Wrote {out}.",
    )
