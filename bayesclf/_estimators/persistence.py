"""Fitted classifiers as model files, and back. docs/file-format.md defines what is stored."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from bayesclf import priors
from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._data.labels import plain, spelling
from bayesclf._data.schema import Schema
from bayesclf._data.training import rest_and_one
from bayesclf._estimators import stored_summary
from bayesclf._estimators.classifier import Classifier
from bayesclf._estimators.custom import CustomClassifier
from bayesclf._estimators.discriminant import LDA, QDA
from bayesclf._estimators.logistic import LogisticRegression
from bayesclf._estimators.multilevel import MultilevelLogisticRegression
from bayesclf._estimators.naive_bayes import NaiveBayes
from bayesclf._estimators.one_vs_rest import OneVsRest, positives
from bayesclf._estimators.robust import RobustDiscriminant
from bayesclf._estimators.single import SingleModel
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.protocol import Parameters
from bayesclf._io import model_file
from bayesclf._io.files import PathLike
from bayesclf._models.custom import stored

# Past this, an exact posterior is saved without its draws, which its seed gives again.
_MOST_EXACT_NUMBERS = 10_000_000
# The only types that a file can name.
KINDS: dict[str, type[SingleModel]] = {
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


def save(classifier: Classifier, path: PathLike, reading: Mapping[str, Any] | None = None) -> None:
    """Write a classifier, and how the command line read the file that it was fitted on."""
    classifier._check_fitted()
    wrapped = isinstance(classifier, OneVsRest)
    members: list[Any] = classifier._own_members("file format") if wrapped else [classifier]
    schema = members[0]._model.schema
    metadata = {
        "written_by": f"bayesclf {version('bayesclf')}",
        "model": members[0]._kind,
        "one_vs_rest": wrapped,
        "settings": _dump_settings(members[0].get_params(deep=False)),
        "prior": _dump_prior(members[0].prior_),
        "classes": [plain(label) for label in classifier.classes_],
        "class_dtype": classifier.classes_.dtype.str,
        "schema": {
            "width": schema.width,
            "names": schema.names,
            "levels": [*schema.levels.items()],
        },
        "reading": dict(reading or {}),
    }
    arrays = {"shares": classifier._shares}
    if any(member.prior_ != members[0].prior_ for member in members):
        metadata["priors"] = [_dump_prior(member.prior_) for member in members]
    if isinstance(members[0], CustomClassifier):
        metadata["custom"] = stored.dump_custom(members[0]._model)
    if summary := getattr(classifier, "_summary", None):
        metadata["summary"], totals = stored_summary.dump_summary(summary)
        arrays |= {f"m0_summary_{name}": values for name, values in totals.items()}
    for number, member in enumerate(members):
        for part, named in _member_arrays(member).items():
            arrays |= {f"m{number}_{part}_{name}": values for name, values in named.items()}
    groups = classifier._groups() if _keeps_draws(members[0]._posterior) else {}
    groups = {name: _with_text_labels(group) for name, group in groups.items()}
    model_file.write(path, model_file.Archive(metadata, arrays), groups)


def _keeps_draws(posterior: Posterior) -> bool:
    return not isinstance(posterior, ExactPosterior) or posterior.numbers <= _MOST_EXACT_NUMBERS


def _member_arrays(member: SingleModel) -> dict[str, Mapping[str, Array]]:
    posterior = member._posterior
    state = {"shares": member._shares, **member._model.state()}
    if member._fingerprint is not None:
        state["fingerprint"] = member._fingerprint
    if isinstance(member, CustomClassifier):
        state["probe"] = member._model.probe(posterior.pooled)
    parts = {"state": state, "stats": posterior.statistics}
    if isinstance(posterior, ExactPosterior):
        state["sample"] = np.array([*posterior.shape, posterior.seed])
        parts["tally"] = posterior.conjugate.tallies
    return parts | {"draws": posterior.parameters if _keeps_draws(posterior) else {}}


def load(path: PathLike) -> Any:
    """Open a file written by `save` or `bayesclf fit`, and give the fitted classifier.

    Neither loading nor predicting imports PyMC, and nothing in the file is run.
    """
    return load_with_reading(path)[0]


def load_with_reading(path: PathLike) -> tuple[Any, dict[str, Any]]:
    archive = model_file.read(path)
    try:
        return _rebuild(archive), dict(archive.metadata["reading"])
    except stored.OtherCodeError as error:
        raise InputError(f"{path}: {error}") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise model_file.damaged(path, cause) from error


def _rebuild(archive: model_file.Archive) -> Classifier:
    metadata = archive.metadata
    classes = np.array(metadata["classes"], dtype=np.dtype(metadata["class_dtype"]))
    if not metadata["one_vs_rest"]:
        return _rebuild_member(archive, 0, classes)
    members = [
        _rebuild_member(archive, number, rest_and_one(classes[k]))
        for number, k in enumerate(positives(len(classes)))
    ]
    classifier = OneVsRest(_unfitted(metadata))
    classifier._adopt(members, classes, archive.arrays["shares"])
    return classifier


def _rebuild_member(archive: model_file.Archive, number: int, classes: Array) -> SingleModel:
    def part(name: str) -> dict[str, Array]:
        prefix = f"m{number}_{name}_"
        return {
            k.removeprefix(prefix): v for k, v in archive.arrays.items() if k.startswith(prefix)
        }

    member: Any
    member, stored = _unfitted(archive.metadata), archive.metadata["schema"]
    names = None if stored["names"] is None else tuple(stored["names"])
    schema = Schema(stored["width"], names, {c: tuple(levels) for c, levels in stored["levels"]})
    own = archive.metadata.get("priors")
    prior = _load_prior(own[number] if own else archive.metadata["prior"])
    prior = None if prior == "flat" else prior
    state, draws = part("state"), part("draws")
    model = member._restore(schema, len(classes), state, prior)
    if custom := archive.metadata.get("custom"):
        model = stored.with_variables(model, custom)
    tallies = part("tally")
    for name, shape in model.shapes.items() if draws or not tallies else ():
        if draws[name].shape[2:] != shape or not np.isfinite(draws[name]).all():
            raise InputError(f"the draws of {name} do not fit the model")
    posterior = _exact(model, tallies, state, draws) if tallies else Posterior(draws, part("stats"))
    if custom:
        stored.check_same_code(model, posterior.pooled, state["probe"])
    if summary := archive.metadata.get("summary"):
        member._summary = stored_summary.load_summary(summary, part("summary"), schema, classes)
    member._adopt(model, posterior, classes, state["shares"])
    member._fingerprint = state.get("fingerprint")
    return member


def _exact(model: Any, tallies: Parameters, state: Parameters, draws: Parameters) -> Posterior:
    chains, each, seed = state["sample"].tolist()
    posterior = ExactPosterior(model.conjugate_from(tallies), model, (chains, each), seed)
    one = posterior.some(1, np.random.default_rng(0))
    for name, shape in model.shapes.items():
        if one[name].shape[1:] != shape or not np.isfinite(one[name]).all():
            raise InputError(f"the statistics behind {name} do not fit the model")
    if draws:
        posterior.parameters = draws
    return posterior


def _unfitted(metadata: Mapping[str, Any]) -> SingleModel:
    settings = dict(metadata["settings"])
    if "custom" in metadata:
        settings["model"] = stored.load_definition(metadata["custom"])
    else:
        settings["prior"] = _load_prior(settings["prior"])
    if isinstance(settings.get("families"), list):
        settings["families"] = dict(settings["families"])
    return KINDS[metadata["model"]](**settings)


def _dump_settings(settings: dict[str, Any]) -> dict[str, Any]:
    dumped: dict[str, Any] = {
        name: None if value is None else plain(value) for name, value in settings.items()
    }
    if "prior" in settings:
        dumped["prior"] = _dump_prior(settings["prior"])
    if isinstance(settings.get("families"), Mapping):
        # Pairs, since JSON would turn the positions among the keys into names.
        dumped["families"] = [[plain(c), family] for c, family in settings["families"].items()]
    if isinstance(dumped["random_state"], str):
        dumped["random_state"] = None  # a generator, which has moved on since the fit
    return dumped


def _dump_prior(prior: Any) -> Any:
    return prior if isinstance(prior, str) else prior.to_dict()


def _load_prior(stored: Any) -> Any:
    return stored if isinstance(stored, str) else priors.from_dict(stored)


def _with_text_labels(group: Any) -> Any:
    """netCDF has no booleans or Python objects, and ends its strings at a NUL."""
    labelled = [dim for dim in group.indexes if group[dim].dtype.kind not in "iuf"]
    return group.assign_coords(
        {
            dim: np.array([spelling(x).replace("\0", " ") for x in group.indexes[dim]], dtype=str)
            for dim in labelled
        }
    )
