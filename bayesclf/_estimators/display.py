"""How a classifier shows itself in Jupyter."""

from typing import Any

from bayesclf._core import display
from bayesclf._core.errors import named
from bayesclf._data.level_labels import readable_levels
from bayesclf._inference.diagnostics import summarise
from bayesclf._inference.fit import AnyFit, summary_groups, thinned
from bayesclf._inference.standard_errors import with_wald_intervals


def card(classifier: Any, fit: AnyFit | None) -> str:
    if not hasattr(classifier, "classes_"):
        return display.card(repr(classifier), "Not fitted.")
    title, width = repr(classifier), classifier.n_features_in_
    columns = "1 column" if width == 1 else f"{width:,} columns"
    fitted = f"Fitted to {columns}, for {named('class', classifier.classes_)}."
    if fit is None:
        return display.card(title, fitted)
    most = display.MOST_ROWS
    table = summarise(summary_groups(thinned(fit)), fit.design.constant_features, 0.9, most + 1)
    more = ["summary() gives the rest."] if len(table) > most else []
    if any(term.is_summarised for term in fit.design.random_effects):
        more.append(
            "term_sd is the size of a curve, category, pair or set of groups: the standard "
            "deviation of its part of the log-odds. bayesclf.plots.effects draws their shapes."
        )
    readable = readable_levels(fit.design.schema)
    if fit.posterior.method == "point":
        table = with_wald_intervals(table, fit, 0.9).iloc[:, :4].rename(index=readable)
        table = table.set_axis(["estimate", "standard error", "90% from", "to"], axis=1)
        if table["standard error"].isna().all():
            table = table[["estimate"]]
        return display.card(title, fitted, table[:most], *more)
    table = table.iloc[:most, :4].set_axis(["mean", "sd", "90% from", "to"], axis=1)
    verdict = readable(f"{fitted} {classifier.diagnose()}")
    return display.card(title, verdict, table.rename(index=readable), *more)
