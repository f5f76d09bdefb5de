"""`bayesclf.report`, and what it returns."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesclf._app.pages import rendering
from bayesclf._app.pages.cards import as_text
from bayesclf._app.report import choice, findings
from bayesclf._app.report.inputs import ReportInputs
from bayesclf._app.report.progress_log import ProgressLog
from bayesclf._app.report.request import Request
from bayesclf._app.report.tables import Roles
from bayesclf._core.errors import InputError, check_count, check_option, warn
from bayesclf._core.names import METHODS
from bayesclf._core.public_pickles import reduce_by_public_name
from bayesclf._core.seeds import draw_seed
from bayesclf._core.unicode import escape_surrogates, refusing_surrogates
from bayesclf._estimators import access
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._evaluation import zoo
from bayesclf._io.files import PathLike, all_or_none, as_path, check_output, write_atomically
from bayesclf._io.tables.labelled import Reader, imputation_note


class Report:
    """The result of `bayesclf.report`.

    Printing it gives the report's conclusions as text, and Jupyter shows the whole page.

    Attributes
    ----------
    best : str
        The name of the model that the report recommends.
    models : dict
        The fitted classifiers, by name.
    comparison : DataFrame
        The models' scores, as from `bayesclf.compare`.
    failures : dict
        For each model that had to be left out, the reason.
    html : str
        The whole page.

    Examples
    --------
    Go on to predict with the recommended model:

    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> result = bc.report(X, y, models=["lda"], progress=False)
    >>> result.models[result.best].predict(X[::50])
    array([0, 1, 2])
    """

    __reduce_ex__ = reduce_by_public_name

    def __init__(self, found: findings.Findings, html: str, answer: str) -> None:
        self.best, self.comparison = found.best.name, found.table
        self.html = escape_surrogates(html)
        self.models = {entry.name: entry.classifier for entry in found.ranked}
        self.failures = {e.name: f"It {e.failure}" for e in found.entries if e.failure}
        self._answer = escape_surrogates(answer)

    def save(self, path: PathLike) -> None:
        """Write the report as one HTML file, which needs no other file and no network.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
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
    """Fit and compare several classifiers, and write up the result as one HTML page.

    The page opens with a summary for the person who decides: what to do, what it saves, and how
    sure that is. The evidence follows, in sections that unfold. See docs/reference/report.md.

    Parameters
    ----------
    data : table or path
        The training data, or a file that `read_table` can read.
    target : str or sequence
        The name of the column that holds the classes, or a label for each row.
    test : table, path or (X, y), optional
        Rows to score the models on. By default, each row of `data` is scored as if it had been left
        out.
    loss : LossMatrix or path, optional
        The loss of each action for each true class. By default every mistake costs 1. Losses that
        differ by row are for the rows of `test`, or else of `data`. A cell may name a column, even
        one in `drop`.
    out : path, optional
        Where to write the page.
    notebook : path, optional
        Where to write an executed notebook that repeats the analysis.
    models : list or mapping, optional
        Some of the names "qda", "lda", "naive-bayes", "logistic", "one-vs-rest" and "additive". The
        default is all of them, without one-vs-rest if there are two classes. Or give
        `{name: classifier}`, of which copies are fitted with their own settings.
    method : str, default="auto"
        How to fit the models that are given by name. "auto" takes the exact posterior for the
        generative models, NUTS for logistic regression unless it is large, the Laplace
        approximation for that case and for one-vs-rest, and the mode for the additive model. Where
        a posterior fails, it falls back on the mode.
    drop : str or list of str, optional
        Columns that are not features.
    draws : int, default=1000
        The number of posterior draws in each chain.
    chains : int, default=4
        The number of chains.
    random_state : int, default=0
        Makes the report reproducible.
    progress : bool, default=True
        Whether to name each step on standard error.
    cv : splitter, int or "later", optional
        How to hold rows out, as in `compare`.
    groups : sequence or str, optional
        Each row's group or period, as in `compare`. A column that it names is not used as a
        feature.
    sample_weight : sequence or str, optional
        How many times each row counts. A column that it names is not used as a feature, and weights
        the test rows too if they have it.
    positive : class, optional
        The class whose probability the decision rule speaks of. By default it is the rarer of two
        classes, if that has under 44% of the rows.
    prior : str or an object from `bayesclf.priors`, optional
        The prior for those models, given by name, that can take it.
    capacity : mapping, optional
        The most rows of `test`, or else of `data`, that may get each action, such as
        `{"call": 500}`.
    title : str, optional
        The heading of the page.
    currency : str, optional
        The unit of the losses, such as "€" or "CHF".
    save : path, optional
        Where to write the best model. The model and the page are written together or not at all.

    Returns
    -------
    Report
        The page, the fitted models and their comparison.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> names = ["lda", "naive-bayes"]
    >>> result = bc.report(X, y, models=names, out="iris.html", progress=False)
    >>> result.best
    'lda'
    >>> result.comparison[["log_loss", "accuracy"]].round(2)
                 log_loss  accuracy
    model
    lda              0.05      0.98
    naive-bayes      0.13      0.95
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
    from bayesclf._app.report import analysis, answer, page, summary

    request = Request(cv, groups, positive, capacity, title, currency)
    settings = _checked({"method": "auto", "draws": 1000, "chains": 4, "random_state": 0} | given)
    method = settings.pop("method")
    _check_outputs({"out": out, "notebook": notebook, "save": save}, [data, test, loss])
    log, notes = ProgressLog(tell), list(getattr(data, "attrs", {}).get("notes", ()))

    def on_note(path: PathLike, note: str) -> None:
        notes.append(f"{Path(path).name}: {note}")
        tell("note", f"{path}: {note}")

    reader = Reader(on_note, reader.form, reader.typing) if reader else Reader(on_note)
    roles, rules = (
        Roles(target, drop, ids, sample_weight, groups),
        choice.column_rules(models, method),
    )
    with log.recording(notes):
        inputs = ReportInputs.read(data, roles, test, loss, request, reader, source, rules)
    chosen = choice.chosen_models(models, method, len(inputs.classes))
    choice.check_prior(prior, chosen)
    if notebook and any(
        isinstance(access.unwrapped(model), CustomClassifier) for model in chosen.values()
    ):
        raise InputError(
            "A notebook cannot repeat a custom model's code. Leave out one of the two."
        )
    if any(isinstance(model, str) and name in zoo.IMPUTING for name, model in chosen.items()):
        tables = [part.X for part in (inputs.train, inputs.test) if part]
        features = pd.concat(tables).iloc[:, inputs.training.schema.used]
        if note := imputation_note(features.isna().sum()):
            notes.append(note)
            tell("note", note)
    found = analysis.run(inputs, chosen, settings | {"prior": prior}, notes, log)
    first, cards = summary.Summary.of(found), answer.cards(found)
    result = Report(found, page.render(found, first, cards), as_text([*first.printed, *cards]))
    cautions = []
    with all_or_none():
        if save is not None:
            access.save(found.best.classifier, save, {"missing": list(reader.typing.missing)})
        if notebook is not None:
            from bayesclf._app.report.notebook import write_notebook

            svg = "data:image/svg" in result.html
            cautions = write_notebook(found, reader, as_path(notebook), svg)
        if out is not None:
            result.save(out)
    for caution in cautions:
        warn(caution)
    return result


def _check_outputs(outputs: dict[str, PathLike | None], inputs: list[Any]) -> None:
    nouns = {"out": "page", "notebook": "notebook", "save": "model"}
    paths = {name: path for name, path in outputs.items() if path is not None}
    for name, path in paths.items():
        check_output(path, inputs, f"--{name}")
    for first, second in combinations(paths, 2):
        if as_path(paths[first]).resolve() == as_path(paths[second]).resolve():
            raise InputError(
                f"The {nouns[first]} and the {nouns[second]} would both be {paths[first]}. Give "
                "two names."
            )


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    check_option("method", settings["method"], ("auto", *METHODS))
    check_count("draws", settings["draws"])
    check_count("chains", settings["chains"])
    seed, drawn = settings["random_state"], draw_seed(settings["random_state"]) % 2**32
    # The page states one seed that repeats the run, even if none was given.
    return settings | {"random_state": int(seed) if isinstance(seed, int | np.integer) else drawn}
