"""Which class of this folder serves each of the priors that users pass."""

from typing import Any

from bayesclf import priors
from bayesclf._models.logistic.priors.horseshoe import HorseshoePrior
from bayesclf._models.logistic.priors.jeffreys import JeffreysPrior
from bayesclf._models.logistic.priors.laplace import LaplacePrior
from bayesclf._models.logistic.priors.named_normal import NamedNormalPrior
from bayesclf._models.logistic.priors.normal import CoefficientPrior, NormalPrior
from bayesclf._models.logistic.priors.student_t import StudentTPrior

_TYPES = {
    type(None): CoefficientPrior,
    priors.Normal: NormalPrior,
    priors.StudentT: StudentTPrior,
    priors.Laplace: LaplacePrior,
    priors.Horseshoe: HorseshoePrior,
    priors.Jeffreys: JeffreysPrior,
}


def prior_type(given: Any) -> type[CoefficientPrior]:
    if isinstance(given, priors.Normal) and (given.coef or given.intercept):
        return NamedNormalPrior
    return next(own for public, own in _TYPES.items() if isinstance(given, public))
