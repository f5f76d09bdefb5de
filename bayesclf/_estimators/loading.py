"""From a model file to a fitted classifier."""

from typing import Any

import numpy as np

from bayesclf._core.errors import InputError
from bayesclf._data.training import positives, rest_and_one
from bayesclf._estimators.access import with_fit
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._estimators.lda import LDA
from bayesclf._estimators.logistic import LogisticRegression
from bayesclf._estimators.multilevel import MultilevelLogisticRegression
from bayesclf._estimators.naive_bayes import NaiveBayes
from bayesclf._estimators.one_vs_rest import OneVsRest
from bayesclf._estimators.qda import QDA
from bayesclf._estimators.robust import RobustDiscriminant
from bayesclf._estimators.settings import current_settings
from bayesclf._inference.archive import check_restored, from_archive, load_arguments
from bayesclf._inference.fit import Fit, OneVsRestFit
from bayesclf._io import model_file
from bayesclf._io.files import PathLike
from bayesclf._models.custom.definition import OtherCodeError, load_definition

# The only types that a file can name.
KINDS: dict[str, Any] = {
    kind._kind: kind
    for kind in (
        QDA,
        LDA,
        NaiveBayes,
        LogisticRegression,
        RobustDiscriminant,
        MultilevelLogisticRegression,
        CustomClassifier,
    )
}


def load(path: PathLike) -> Any:
    """Open a file written by `save` or `bayesclf fit`, and give the fitted classifier.

    Neither loading nor predicting imports PyMC, and nothing in the file is run.
    """
    return load_with_reading(path)[0]


def load_with_reading(path: PathLike) -> tuple[Any, dict[str, Any]]:
    archive = model_file.read(path)
    try:
        return _rebuild(archive), dict(archive.metadata["reading"])
    except OtherCodeError as error:
        raise InputError(f"{path}: {error}") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise model_file.damaged(path, cause) from error


def _rebuild(archive: model_file.Archive) -> Classifier:
    metadata = archive.metadata
    classes = np.array(metadata["classes"], dtype=np.dtype(metadata["class_dtype"]))
    arguments = load_arguments(metadata["settings"])
    if "custom" in metadata:
        arguments["model"] = load_definition(metadata["custom"])
    blank = KINDS[metadata["model"]](**arguments)
    settings = current_settings(blank)

    def member(number: int, labels: Any) -> Fit:
        fit = from_archive(archive, number, labels, settings, blank._model_type)
        check_restored(fit)
        if "custom" in metadata:
            probe = archive.arrays[f"m{number}_state_probe"]
            fit.model.check_same_code(fit.posterior.pooled, probe)
        return fit

    if not metadata["one_vs_rest"]:
        return with_fit(blank, member(0, classes))
    each = enumerate(positives(len(classes)))
    members = tuple(member(number, rest_and_one(classes[k])) for number, k in each)
    fit = OneVsRestFit(members, "OneVsRest", classes, archive.arrays["shares"])
    return with_fit(OneVsRest(blank), fit)
