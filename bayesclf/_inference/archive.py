"""A fit as the versioned state that model files and pickles hold, and back.

docs/reference/file-format.md defines it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from math import isqrt
from typing import Any

import numpy as np

from bayesclf import priors
from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._core.unicode import escape_surrogates
from bayesclf._data.design.state import design_state, restore_terms
from bayesclf._data.labels import SEQUENCES, label_to_str, plain
from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._inference import stored_values
from bayesclf._inference.capabilities import HasUserCode
from bayesclf._inference.exchange.outgoing import groups_with_free_variables
from bayesclf._inference.fit import AnyFit, Fit, OneVsRestFit, Settings, single_draws
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.protocol import Stored
from bayesclf._inference.sample_kwargs import as_json
from bayesclf._io import model_file
from bayesclf._io.files import PathLike
from bayesclf._io.model_file import Archive

_PARTS = ("state", "draws", "stats", "tally", "summary", "information")
# Of an exact posterior's draws, which its seed gives again, a file holds about 3 MB.
_MOST_EXACT_NUMBERS, _LEAST_DRAWS = 400_000, 2


def save(
    fit: AnyFit,
    path: PathLike,
    reading: Mapping[str, Any] | None = None,
    more: Archive | None = None,
) -> None:
    """Write a fit, how the command line read the file that it was fitted on, and any `more`."""
    metadata, arrays = archive = to_archive(fit, with_draws=stores_draws(fit))
    try:
        for number in range(len(fit.members)):
            check_state(archive, number)
        check_values(fit, archive)
    except InputError as error:
        raise InputError(
            f"This fit cannot be saved, since it would not load again: {error}. Look for extreme "
            "weights or values in the training data, and fit again."
        ) from error
    metadata["written_by"] = f"bayesclf {version('bayesclf')}"
    metadata["settings"] = _dump_settings(fit.members[0].settings)
    metadata["reading"] = dict(reading or {})
    for number, member in enumerate(fit.members):
        if isinstance(member.model, HasUserCode):
            code, probe = member.model.identify_code(member.posterior.pooled)
            metadata["custom"] |= code
            arrays[f"m{number}_state_probe"] = probe
    if more is not None:
        metadata |= more.metadata
        arrays |= more.arrays
    model_file.write(path, archive, _groups_for_arviz(fit))


def stores_draws(fit: AnyFit) -> bool:
    """Not those of an exact posterior, unless there is room for them and for ArviZ's copy."""
    if not isinstance(fit.posterior, ExactPosterior):
        return True
    return 2 * len(fit.members) * fit.posterior.numbers <= _MOST_EXACT_NUMBERS


def to_archive(fit: AnyFit, *, with_draws: bool) -> Archive:
    """All but the settings. Only an exact posterior can do without its draws."""
    first, used = fit.members[0], [dump_prior(member.model.prior) for member in fit.members]
    metadata = {
        "format_version": model_file.FORMAT_VERSION,
        "model": first.settings.kind,
        "one_vs_rest": isinstance(fit, OneVsRestFit),
        "prior": used[0],
        "classes": [plain(label) for label in fit.classes],
        "class_dtype": fit.classes.dtype.str,
        "schema": fit.design.schema.state(),
    }
    if any(prior != used[0] for prior in used):
        metadata["priors"] = used
    if isinstance(first.model, HasUserCode):
        metadata |= {"prior": "custom", "custom": first.model.describe_variables()}
    arrays = {"shares": fit.class_proportions}
    for number, member in enumerate(fit.members):
        posterior, state = member.posterior, design_state(member.design) | member.model.state()
        state["shares"] = member.class_proportions
        if member.fingerprint is not None:
            state["fingerprint"] = member.fingerprint
        if posterior.covariance_root is not None:
            state["covariance_root"] = posterior.covariance_root
        parts = {"state": state, "stats": posterior.statistics}
        if isinstance(posterior, ExactPosterior):
            state["sample"] = np.array([*posterior.shape, posterior.seed])
            parts["tally"] = posterior.conjugate.statistics
        if posterior.information:
            parts["information"] = posterior.information
        if with_draws:
            parts["draws"] = posterior.parameters
        if member.statistics:
            metadata["summary"], parts["summary"] = member.statistics.state()
        arrays |= member_arrays(number, parts)
    return Archive(metadata, arrays)


def member_arrays(number: int, parts: Mapping[str, Mapping[str, Array]]) -> dict[str, Array]:
    return {
        f"m{number}_{part}_{name}": values
        for part, named in parts.items()
        for name, values in named.items()
    }


def from_archive(
    archive: Archive, number: int, classes: Array, settings: Settings, model_type: Any
) -> Fit:
    """The fit of one member."""
    part = partial(_part, archive, number)
    metadata, state, draws = archive.metadata, part("state"), part("draws")
    schema = Schema.restore(metadata["schema"])
    prior = metadata["priors"][number] if metadata.get("priors") else metadata["prior"]
    prior = None if prior in ("flat", "custom") else priors.from_dict(prior)
    terms = restore_terms(schema, state)
    stored = Stored(schema, terms, len(classes), prior, state, metadata, settings.arguments)
    model = model_type.restore(stored)
    if sums := part("tally"):
        chains, each, seed = state["sample"].tolist()
        posterior: Any = ExactPosterior(model.conjugate_from(sums), model, (chains, each), seed)
        if draws:
            posterior.parameters = draws
    else:
        root = state.get("covariance_root")
        posterior = Posterior(draws, part("stats"), part("information"), root)
    statistics = None
    if summary := metadata.get("summary"):
        statistics = SufficientStatistics.restore(summary, part("summary"), schema, classes)
    fingerprint = state.get("fingerprint")
    return Fit(model, posterior, settings, classes, state["shares"], fingerprint, statistics)


def check_state(archive: Archive, number: int) -> None:
    """Refuse a member before `from_archive` can fail on it with a less helpful error."""
    schema = Schema.restore(archive.metadata["schema"])
    stored_values.check_state(_part(archive, number, "state"), schema, f"m{number}_state_")


def check_values(fit: AnyFit, archive: Archive) -> None:
    """Refuse the archive of this fit if any other array has a wrong shape or impossible numbers."""
    with np.errstate(all="ignore"):
        for number, member in enumerate(fit.members):
            parts = {part: _part(archive, number, part) for part in _PARTS}
            stored_values.check_member(member, parts, f"m{number}_")
        stored_values.check_shares(archive.arrays["shares"], len(fit.classes))


def load_arguments(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the constructor, from the settings in a file."""
    arguments = dict(stored)
    if isinstance(arguments.get("prior"), dict):
        arguments["prior"] = priors.from_dict(arguments["prior"])
    if isinstance(arguments.get("families"), list):
        arguments["families"] = dict(arguments["families"])
    return arguments


def dump_prior(prior: Any) -> Any:
    if prior is None:
        return "flat"
    return prior if isinstance(prior, str) else prior.to_dict()


def _dump_settings(settings: Settings) -> dict[str, Any]:
    dumped: dict[str, Any] = {}
    for name, value in settings.arguments.items():
        if name == "prior":
            dumped[name] = dump_prior(value)
        elif name == "sample_kwargs":
            dumped[name] = value and as_json(value)
        elif isinstance(value, Mapping):
            # Pairs, since JSON would turn the positions among the keys into names.
            dumped[name] = [[plain(column), family] for column, family in value.items()]
        elif isinstance(value, SEQUENCES):
            dumped[name] = _plain_lists(value)
        elif value is None or isinstance(value, np.random.Generator | np.random.RandomState):
            dumped[name] = None  # a generator has moved on since the fit
        else:
            dumped[name] = plain(value)
    return dumped


def _plain_lists(values: Iterable[Any]) -> list[Any]:
    return [_plain_lists(own) if isinstance(own, list | tuple) else plain(own) for own in values]


def _part(archive: Archive, number: int, part: str) -> dict[str, Array]:
    prefix, arrays = f"m{number}_{part}_", archive.arrays
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def _groups_for_arviz(fit: AnyFit) -> dict[str, Any]:
    """Those of `idata_`, but of a large exact posterior only the first draws."""
    if fit.classes.dtype.kind in "OU":  # early, since pandas too may refuse them
        fit = replace(fit, classes=_text_labels(fit.classes))
    if isinstance(fit.posterior, ExactPosterior):
        chains, each = fit.posterior.shape
        one = next(single_draws(fit, 1))
        if _numbers(one.groups()) * chains * each > _MOST_EXACT_NUMBERS:
            numbers = _numbers(groups_with_free_variables(one))
            draws = max(_LEAST_DRAWS, _MOST_EXACT_NUMBERS // numbers)
            # ArviZ takes more chains than draws for a mistake.
            chains = min(chains, isqrt(draws))
            fit = fit.map(partial(_with_first_draws, shape=(chains, min(each, draws // chains))))
    groups = groups_with_free_variables(fit)
    return {name: _with_text_labels(group) for name, group in groups.items()}


def _numbers(groups: Mapping[str, Any]) -> int:
    return sum(values.size for values in groups["posterior"].values())


def _with_first_draws(fit: Fit, shape: tuple[int, int]) -> Fit:
    assert isinstance(fit.posterior, ExactPosterior)
    return fit.with_posterior(fit.posterior.first(fit.model, shape))


def _with_text_labels(group: Any) -> Any:
    """netCDF has no booleans or Python objects."""
    labels = {
        dim: _text_labels(index)
        for dim, index in group.indexes.items()
        if group[dim].dtype.kind not in "iuf"
    }
    return group.assign_coords(labels)


def _text_labels(labels: Iterable[Any]) -> Array:
    """netCDF holds only valid Unicode, and ends its strings at a NUL."""
    texts = (escape_surrogates(label_to_str(label)) for label in labels)
    return np.array([text.replace("\0", " ") for text in texts], dtype=str)
