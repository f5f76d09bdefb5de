"""`bayesclf.report`, and what it returns."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.pages import rendering
from bayesclf._app.pages.cards import as_text
from bayesclf._app.report import findings
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.progress_log import ProgressLog
from bayesclf._core.errors import InputError, check_count, check_option, quote, warn
from bayesclf._core.names import COMPARABLE_MODELS, METHODS
from bayesclf._core.public_pickles import reduce_by_public_name
from bayesclf._core.seeds import draw_seed
from bayesclf._core.unicode import escape_surrogates, refusing_surrogates
from bayesclf._data.column_rules import ColumnRules
from bayesclf._estimators.access import unwrapped
from bayesclf._estimators.additive import AdditiveClassifier
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._estimators.one_vs_rest import is_one_model
from bayesclf._evaluation import zoo
from bayesclf._io.files import PathLike, all_or_none, as_path, check_output, write_atomically
from bayesclf._io.tables.labelled import Reader, imputation_note


class Report:
    """The result of `bayesclf.report`. It prints as its answer, and shows whole in Jupyter.

    Attributes
    ----------
    best : str
        The name of the model that the report recommends.
    models : dict
        The fitted classifiers, by name.
    comparison : DataFrame
        As from `bayesclf.compare`.
    failures : dict
        For each model that is left out, the reason.
    html : str
        The page.
    """

    __reduce_ex__ = reduce_by_public_name

    def __init__(self, found: findings.Findings, html: str, answer: str) -> None:
        self.best, self.comparison = found.best.name, found.table
        self.html = escape_surrogates(html)
        self.models = {entry.name: entry.classifier for entry in found.ranked}
        self.failures = {e.name: f"It {e.failure}" for e in found.entries if e.failure}
        self._answer = escape_surrogates(answer)

    def save(self, path: PathLike) -> None:
        """Write the page, which needs no other file and no network."""
        write_atomically(path, self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return self._answer

    def _repr_html_(self) -> str:
        return rendering.in_frame(self.html, "Report")


def report(
    data: Any,
    target: Any,
    *,
    test: Any = None,
    loss: Any = None,
    out: PathLike | None = None,
    notebook: PathLike | None = None,
    models: Any = None,
    method: str = "auto",
    drop: Any = (),
    draws: int = 1000,
    chains: int = 4,
    random_state: Any = 0,
    progress: bool = True,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    prior: Any = None,
    capacity: Any = None,
    title: str | None = None,
    currency: str | None = None,
    save: PathLike | None = None,
) -> Report:
    """Fit and compare the classifiers, and explain which to use, as one HTML page.

    Parameters
    ----------
    data : table or path
    target : str or sequence
        The column of the classes, or a label for each row.
    test : table, path or (X, y), optional
        Rows to score. By default, each row of `data` is scored as if it had been left out.
    loss : LossMatrix or path, optional
        If its losses differ by row, they are for the rows that are scored.
    out, notebook : path, optional
        Where to write the page, and an executed notebook that repeats the analysis.
    models : list or mapping, optional
        Some of "qda", "lda", "naive-bayes", "logistic", "one-vs-rest" and "additive"; or
        `{name: classifier}`, of which copies are fitted, with their own settings.
    method : str
        For the named models. "auto" is the exact posterior of generative ones, and NUTS or, if
        they are large, Laplace's method for the others. Where those fail it is the mode.
    drop : str or list of str
        Columns that are not features.
    draws, chains, random_state
        As for the classifiers.
    progress : bool
        Whether to name each step on standard error.
    """

    def tell(kind: str, message: str) -> None:
        if progress and sys.stderr is not None:
            with suppress(OSError):  # progress that cannot be shown must not cost the report
                print(escape_surrogates(f"{kind}: {message}"), file=sys.stderr, flush=True)

    settings = {"method": method, "draws": draws, "chains": chains, "random_state": random_state}
    if np.isscalar(drop):
        drop = [drop]
    dropped = [] if drop is None else [str(name) for name in drop]
    given = {"test": test, "loss": loss, "out": out, "notebook": notebook, "models": models}
    given |= {"cv": cv, "groups": groups, "sample_weight": sample_weight, "positive": positive}
    given |= {"prior": prior, "capacity": capacity, "title": title, "currency": currency}
    given["save"] = save
    return make_report(
        data, target, **given, **settings, drop=dropped, progress=progress, tell=tell
    )


@refusing_surrogates()
def make_report(
    data: Any,
    target: Any,
    *,
    tell: Callable[[str, str], None],
    test: Any = None,
    loss: Any = None,
    out: PathLike | None = None,
    notebook: PathLike | None = None,
    models: Any = None,
    drop: Sequence[str] = (),
    ids: Sequence[str] = (),
    reader: Reader | None = None,
    source: str | None = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    prior: Any = None,
    capacity: Any = None,
    title: str | None = None,
    currency: str | None = None,
    save: PathLike | None = None,
    **given: Any,
) -> Report:
    """`report`, with what only the command line offers."""
    from bayesclf._app.report import answer, page

    unready = (cv, groups, sample_weight, positive, prior, capacity or None, title, currency, save)
    if any(argument is not None for argument in unready):
        raise InputError("The report cannot follow this argument yet. Leave it out.")
    settings = _checked({"method": "auto", "draws": 1000, "chains": 4, "random_state": 0} | given)
    for flag, path in {"--out": out, "--notebook": notebook}.items():
        if path is not None:
            check_output(path, [data, test, loss], flag)
    if out and notebook and as_path(out).resolve() == as_path(notebook).resolve():
        raise InputError(f"The page and the notebook would both be {out}. Give two names.")
    log, notes = ProgressLog(tell), list(getattr(data, "attrs", {}).get("notes", ()))

    def on_note(path: PathLike, note: str) -> None:
        notes.append(f"{Path(path).name}: {note}")
        tell("note", f"{path}: {note}")

    reader = Reader(on_note, reader.form, reader.typing) if reader else Reader(on_note)
    with log.recording(notes):
        inputs = ReportInputs.read(
            data, target, test, loss, reader, drop, ids, source, _rules(models)
        )
    chosen = _chosen(models, len(inputs.classes))
    if notebook and any(
        isinstance(unwrapped(model), CustomClassifier) for model in chosen.values()
    ):
        raise InputError(
            "A notebook cannot repeat a custom model's code. Leave out one of the two."
        )
    if any(model is None and name in zoo.IMPUTING for name, model in chosen.items()):
        tables = [part.X for part in (inputs.train, inputs.test) if part]
        features = pd.concat(tables).iloc[:, inputs.training.schema.used]
        if note := imputation_note(features.isna().sum()):
            notes.append(note)
            tell("note", note)
    found = findings.run(inputs, chosen, settings, notes, log)
    cards = answer.cards(found)
    result = Report(found, page.render(found, cards), as_text(cards))
    if notebook is not None:
        from bayesclf._app.report.notebook import write_notebook

        with all_or_none():
            svg = "data:image/svg" in result.html
            cautions = write_notebook(found, reader, as_path(notebook), svg)
            if out is not None:
                result.save(out)
        for caution in cautions:
            warn(caution)
    elif out is not None:
        result.save(out)
    return result


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    check_option("method", settings["method"], ("auto", *METHODS))
    check_count("draws", settings["draws"])
    check_count("chains", settings["chains"])
    seed, drawn = settings["random_state"], draw_seed(settings["random_state"]) % 2**32
    # The page states one seed that repeats the run, even if none was given.
    return settings | {"random_state": int(seed) if isinstance(seed, int | np.integer) else drawn}


def _rules(models: Any) -> ColumnRules:
    """The table may hold dates and the like, if some model can read them or leave them out."""
    if isinstance(models, Mapping):
        members = [*map(unwrapped, models.values())]
        has_formula = any(getattr(member, "formula", None) is not None for member in members)
        is_additive = any(isinstance(member, AdditiveClassifier) for member in members)
        return ColumnRules(needs_survey=has_formula or is_additive)
    names = models if isinstance(models, list | tuple) else [models]
    return ColumnRules(needs_survey=any(isinstance(n, str) and n == "additive" for n in names))


def _chosen(models: Any, classes: int) -> dict[str, Any]:
    """Each model's classifier, or None if its name says which it is."""
    if models is None:
        return dict.fromkeys(zoo.default_models(classes))
    models = [models] if isinstance(models, str) else models
    if not (isinstance(models, Mapping | list | tuple) and models):
        raise InputError('Give the models as names, such as ["lda"], or as {name: classifier}.')
    if not isinstance(models, Mapping):
        for name in models:
            check_option("models", name, COMPARABLE_MODELS)
        return dict.fromkeys(models)
    for name, model in models.items():
        if not is_one_model(unwrapped(model)):
            raise InputError(
                f"Model {quote(name)} is not one of bayesclf's classifiers, whose parameters a "
                "report shows. To rank others, use compare."
            )
    return {str(name): model for name, model in models.items()}
