"""From a model file to a fitted classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesclf._core.errors import InputError, warn
from bayesclf._data.labels import Label
from bayesclf._data.schema import Schema
from bayesclf._data.training import positives, rest_and_one
from bayesclf._estimators.access import with_fit
from bayesclf._estimators.additive import AdditiveClassifier
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._estimators.lda import LDA
from bayesclf._estimators.logistic import LogisticRegression
from bayesclf._estimators.multilevel import MultilevelLogisticRegression
from bayesclf._estimators.naive_bayes import NaiveBayes
from bayesclf._estimators.one_vs_rest import OneVsRest
from bayesclf._estimators.ordinal import OrdinalRegression
from bayesclf._estimators.qda import QDA
from bayesclf._estimators.recalibrated import Recalibrated
from bayesclf._estimators.robust import RobustDiscriminant
from bayesclf._inference.archive import check_state, check_values, from_archive, load_arguments
from bayesclf._inference.fit import AnyFit, Fit, OneVsRestFit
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
        AdditiveClassifier,
        OrdinalRegression,
        CustomClassifier,
    )
}


def load(path: PathLike) -> Any:
    """Open a model file, and return the fitted classifier.

    Nothing in the file is run, and for the built-in models neither loading nor predicting imports
    PyMC. For a `CustomClassifier`, define or import the class of its model first. See
    docs/reference/file-format.md.

    Parameters
    ----------
    path : str or path
        A file written by a classifier's `save`, or by the command `bayesclf fit`.

    Returns
    -------
    classifier
        The classifier that was saved, ready to predict.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import bayesclf as bc
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> bc.QDA().fit(X, y).save("iris.nc")
    >>> bc.load("iris.nc").predict(X[::50])
    array([0, 1, 2])
    """
    return load_with_reading(path)[0]


def load_with_reading(path: PathLike) -> tuple[Any, dict[str, Any]]:
    archive, sealed = model_file.read(path)
    try:
        _check_metadata(archive.metadata)
        classifier: Any = _rebuild(archive)
        if archive.metadata.get("recalibrated"):
            classifier = Recalibrated._restored(classifier, archive)
    except OtherCodeError as error:
        raise InputError(f"{path}: {error}") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise model_file.damaged(path, cause) from error
    if not sealed:
        warn(
            f"{path} has no checksum: it was cut short, or rewritten by another program, so its "
            "numbers may have been altered. Use the original, or if you trust it, save it again."
        )
    return classifier, archive.metadata["reading"]


def _check_metadata(metadata: dict[str, Any]) -> None:
    classes, schema = metadata["classes"], Schema.restore(metadata["schema"])
    if len(classes) < 2 or not _are_labels(classes):
        raise InputError("its classes are not two or more different labels")
    # A narrower type would cut the labels short.
    typed = np.array(classes, dtype=np.dtype(metadata["class_dtype"]))
    if typed.dtype.kind not in "mM" and typed.tolist() != classes:
        raise InputError("its classes are not of their stated type")
    names = schema.names
    if names is not None and not (len(names) == schema.width and _are_labels(names)):
        raise InputError("its columns do not have a name each")
    for column, levels in schema.levels.items():
        if column not in range(schema.width) or not _are_labels(levels):
            raise InputError("its levels are not different labels of known columns")
    words = metadata["reading"].get("missing", [])
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        raise InputError("its words for missing values are not a list of text")


def _are_labels(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Label) for value in values) and len({*values}) == len(values)


def _rebuild(archive: model_file.Archive) -> Classifier:
    metadata = archive.metadata
    classes = np.array(metadata["classes"], dtype=np.dtype(metadata["class_dtype"]))
    arguments = load_arguments(metadata["settings"])
    if "custom" in metadata:
        arguments["model"] = load_definition(metadata["custom"])
    blank = KINDS[metadata["model"]](**arguments)
    settings = blank._checked_settings()

    def member(number: int, labels: Any) -> Fit:
        check_state(archive, number)
        return from_archive(archive, number, labels, settings, blank._model_type)

    fit: AnyFit
    if metadata["one_vs_rest"]:
        each = enumerate(positives(len(classes)))
        members = tuple(member(number, rest_and_one(classes[k])) for number, k in each)
        fit = OneVsRestFit(members, "OneVsRest", classes, archive.arrays["shares"])
    else:
        fit = member(0, classes)
    check_values(fit, archive)
    if "custom" in metadata:
        for number, own in enumerate(fit.members):
            probe = archive.arrays[f"m{number}_state_probe"]
            own.model.check_same_code(own.posterior.pooled, probe)
    return with_fit(OneVsRest(blank) if metadata["one_vs_rest"] else blank, fit)
