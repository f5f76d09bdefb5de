"""A fit as the versioned state that model files and pickles hold, and back.

docs/file-format.md defines it.
"""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from bayesclf import priors
from bayesclf._core.errors import InputError
from bayesclf._core.numerics import Array
from bayesclf._data.design.state import design_state, restore_terms
from bayesclf._data.labels import label_to_str, plain
from bayesclf._data.schema import Schema
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._inference.capabilities import HasUserCode
from bayesclf._inference.fit import AnyFit, Fit, OneVsRestFit, Settings
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.protocol import Stored
from bayesclf._io import model_file
from bayesclf._io.files import PathLike
from bayesclf._io.model_file import Archive

# Past this, an exact posterior is saved without its draws, which its seed gives again.
_MOST_EXACT_NUMBERS = 10_000_000


def save(fit: AnyFit, path: PathLike, reading: Mapping[str, Any] | None = None) -> None:
    """Write a fit, and how the command line read the file that it was fitted on."""
    first, posterior = fit.members[0], fit.posterior
    small = not isinstance(posterior, ExactPosterior) or posterior.numbers <= _MOST_EXACT_NUMBERS
    metadata, arrays = to_archive(fit, with_draws=small)
    metadata["written_by"] = f"bayesclf {version('bayesclf')}"
    metadata["settings"] = _dump_settings(first.settings)
    metadata["reading"] = dict(reading or {})
    for number, member in enumerate(fit.members):
        if isinstance(member.model, HasUserCode):
            code, probe = member.model.identify_code(member.posterior.pooled)
            metadata["custom"] |= code
            arrays[f"m{number}_state_probe"] = probe
    groups = fit.groups() if small else {}
    groups = {name: _with_text_labels(group) for name, group in groups.items()}
    model_file.write(path, Archive(metadata, arrays), groups)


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
        parts = {"state": state, "stats": posterior.statistics}
        if isinstance(posterior, ExactPosterior):
            state["sample"] = np.array([*posterior.shape, posterior.seed])
            parts["tally"] = posterior.conjugate.statistics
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

    def part(name: str) -> dict[str, Array]:
        prefix, arrays = f"m{number}_{name}_", archive.arrays
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}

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
        posterior = Posterior(draws, part("stats"))
    statistics = None
    if summary := metadata.get("summary"):
        statistics = SufficientStatistics.restore(summary, part("summary"), schema, classes)
    fingerprint = state.get("fingerprint")
    return Fit(model, posterior, settings, classes, state["shares"], fingerprint, statistics)


def check_restored(fit: Fit) -> None:
    """Refuse a posterior from a file unless it has the model's shapes and finite numbers."""
    posterior = fit.posterior
    for name, shape in fit.model.shapes.items() if posterior.has_draws else ():
        draws = posterior.parameters[name]
        if draws.shape[2:] != shape or not np.isfinite(draws).all():
            raise InputError(f"the draws of {name} do not fit the model")
    if posterior.conjugate:
        one = posterior.some(1, np.random.default_rng(0))
        for name, shape in fit.model.shapes.items():
            if one[name].shape[1:] != shape or not np.isfinite(one[name]).all():
                raise InputError(f"the statistics behind {name} do not fit the model")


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
        elif isinstance(value, Mapping):
            # Pairs, since JSON would turn the positions among the keys into names.
            dumped[name] = [[plain(column), family] for column, family in value.items()]
        elif value is None or isinstance(value, np.random.Generator | np.random.RandomState):
            dumped[name] = None  # a generator has moved on since the fit
        else:
            dumped[name] = plain(value)
    return dumped


def _with_text_labels(group: Any) -> Any:
    """netCDF has no booleans or Python objects, and ends its strings at a NUL."""
    labels = {
        dim: np.array([label_to_str(label).replace("\0", " ") for label in index], dtype=str)
        for dim, index in group.indexes.items()
        if group[dim].dtype.kind not in "iuf"
    }
    return group.assign_coords(labels)
