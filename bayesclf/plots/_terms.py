"""What the plots need to know of a regression's terms and link."""

from bayesclf._data.design.category import Category
from bayesclf._data.design.constant import Constant
from bayesclf._data.design.factors import IsMissing
from bayesclf._data.design.group_intercept import GroupIntercept
from bayesclf._data.design.numbers import Numbers
from bayesclf._data.design.product import Product
from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._models.logistic.links.cumulative import Order
from bayesclf._models.logistic.model import Logistic
from bayesclf.plots._canvas import short


def order_of(fit: AnyFit) -> Order | None:
    """That of the classes, if the model is ordinal."""
    return fit.model.order if isinstance(fit, Fit) and isinstance(fit.model, Logistic) else None


def further_terms(fit: AnyFit) -> list[str]:
    """The labels of those that are more than a column's coefficients or the multilevel groups."""
    if not isinstance(fit.members[0].model, Logistic):
        return []
    terms = (term for member in fit.members for term in member.design.terms if term.width)
    plain = Numbers | Category | Constant | GroupIntercept
    return [*dict.fromkeys(term.label for term in terms if not isinstance(term, plain))]


def product_terms(fit: AnyFit) -> list[str]:
    """The labels of the fixed terms that are functions or products of columns."""
    products = (term for term, _ in fit.design.slices(Product))
    return [term.label for term in products if not isinstance(term.factors[0], IsMissing)]


def has_formula(fit: AnyFit) -> bool:
    return fit.members[0].settings.arguments.get("formula") is not None


def score_name(fit: AnyFit, position: int | None = None) -> str:
    """What to call the linear predictor: of a given class, or the second of two, or else any."""
    classes = fit.classes
    if fit.members[0].settings.kind == "custom":
        return "linear score"  # its link is the user's
    if order := order_of(fit):
        highest = short(classes[order.ranks.argmax()], 18)
        return f"log-odds of {highest}" if len(classes) == 2 else f"log-odds towards {highest}"
    if len(classes) == 2:
        return f"log-odds of {short(classes[1 if position is None else position], 18)}"
    which = "" if position is None else f" of {short(classes[position], 18)}"
    return f"log-odds{which} {'against the rest' if len(fit.members) > 1 else 'vs. average class'}"
