"""Which models a report tries."""

from collections.abc import Mapping
from typing import Any

from bayesclf._core.errors import InputError, check_option, listing, quote
from bayesclf._core.names import COMPARABLE_MODELS
from bayesclf._data.column_rules import ColumnRules
from bayesclf._estimators.access import takes_prior, unwrapped
from bayesclf._estimators.additive import AdditiveClassifier
from bayesclf._estimators.one_vs_rest import is_one_model
from bayesclf._evaluation import zoo


def chosen_models(models: Any, method: str, classes: int) -> dict[str, Any]:
    """Each model's classifier, or its method if its name says which it is."""
    if models is None:
        chosen = dict.fromkeys(zoo.report_models(classes, method), method)
        if method == "mcmc":
            chosen["additive"] = "auto"  # nobody asked to wait for NUTS in each of its folds
        return chosen
    models = [models] if isinstance(models, str) else models
    if not (isinstance(models, Mapping | list | tuple) and models):
        raise InputError('Give the models as names, such as ["lda"], or as {name: classifier}.')
    if not isinstance(models, Mapping):
        for name in models:
            check_option("models", name, COMPARABLE_MODELS)
        return dict.fromkeys(models, method)
    for name, model in models.items():
        if not is_one_model(unwrapped(model)):
            raise InputError(
                f"Model {quote(name)} is not one of bayesclf's classifiers, whose parameters a "
                "report shows. To rank others, use compare."
            )
    return {str(name): model for name, model in models.items()}


def column_rules(models: Any, method: str) -> list[ColumnRules]:
    """The table may hold dates and the like, if some model can read them or leave them out."""
    if models is None:
        # A column that only the additive model would refuse must not stop the others.
        has_additive = "additive" in zoo.report_models(2, method)
        return [ColumnRules(needs_survey=True), ColumnRules()] if has_additive else [ColumnRules()]
    if isinstance(models, Mapping):
        members = [*map(unwrapped, models.values())]
        has_formula = any(getattr(member, "formula", None) is not None for member in members)
        is_additive = any(isinstance(member, AdditiveClassifier) for member in members)
        return [ColumnRules(needs_survey=has_formula or is_additive)]
    names = models if isinstance(models, list | tuple) else [models]
    return [ColumnRules(needs_survey=any(isinstance(n, str) and n == "additive" for n in names))]


def check_prior(prior: Any, chosen: dict[str, Any]) -> None:
    if prior is None:
        return
    if not all(isinstance(model, str) for model in chosen.values()):
        raise InputError("prior is for models that are named. Give your classifiers their own.")
    if not any(takes_prior(zoo.new_classifier(name), prior) for name in chosen):
        raise InputError(
            f"None of the models, {listing(chosen)}, can use prior={quote(prior)}. Give "
            '"weak", "flat", "auto" or one from bayesclf.priors that suits them, or leave it out.'
        )
