"""What can be had of a classifier before any fit: its PyMC model, and what its prior implies."""

from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.random import Generator

from bayesclf._core import compat
from bayesclf._data.training import TrainingData, positives
from bayesclf._inference.fit import Settings
from bayesclf._inference.fitting import model_rows
from bayesclf._inference.predictive.arviz_groups import joined_prior_groups, prior_groups

if TYPE_CHECKING:
    import pymc as pm


class Plan(NamedTuple):
    """The rows that a fit would read, and the classifier that would make its models."""

    classifier: Any
    settings: Settings
    training: TrainingData
    one_vs_rest: bool = False

    def model(self, training: TrainingData) -> Any:
        return self.classifier._make_model(training, self.settings.prior)

    def binary_tasks(self) -> dict[int, TrainingData]:
        return {k: self.training.one_against_rest(k) for k in positives(len(self.training.classes))}


def pymc_model(plan: Plan) -> "pm.Model":
    compat.before_importing_pymc()
    from bayesclf._inference.graph.model_type import ClassifierModel

    def build(training: TrainingData, part: str) -> "pm.Model":
        model = plan.model(training)
        return model.build(model_rows(model, training, plan.settings), part)

    if not plan.one_vs_rest:
        return build(plan.training, "")
    with ClassifierModel(model=None) as whole:
        for k, binary in plan.binary_tasks().items():
            build(binary.with_sides(), str(k))
    return whole


def prior_predictive(plan: Plan, draws: int, rng: Generator) -> Any:
    def groups(training: TrainingData) -> dict[str, Any]:
        return prior_groups(plan.model(training), training, draws, rng)

    if not plan.one_vs_rest:
        return compat.inference_data(groups(plan.training))
    parts = [groups(binary) for binary in plan.binary_tasks().values()]
    return compat.inference_data(joined_prior_groups(parts, plan.training.classes))
