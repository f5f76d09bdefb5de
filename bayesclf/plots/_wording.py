"""What the plots call a model's linear predictor."""

from bayesclf._inference.fit import AnyFit, Fit
from bayesclf._models.logistic.links.cumulative import Order
from bayesclf._models.logistic.model import Logistic
from bayesclf.plots._canvas import short


def order_of(fit: AnyFit) -> Order | None:
    """That of the classes, if the model is ordinal."""
    return fit.model.order if isinstance(fit, Fit) and isinstance(fit.model, Logistic) else None


def score_name(fit: AnyFit, position: int | None = None) -> str:
    """That of the class at this position: by default the second of two, or else any."""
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
