"""A fit is a value: a model with its design, a posterior, and the settings that made them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from bayesclf._core.numerics import Array, Matrix
from bayesclf._core.seeds import generator
from bayesclf._data.source import Source
from bayesclf._data.streaming.sufficient_statistics import SufficientStatistics
from bayesclf._data.training import SIDES, Observed, positives
from bayesclf._inference.capabilities import class_positions, is_generative
from bayesclf._inference.posterior import Posterior, parameter_count

if TYPE_CHECKING:
    import xarray as xr

# For pictures and displays, which must stay quick however large the model is
_THINNED_NUMBERS, _LEAST_THINNED_DRAWS = 8_000_000, 100
_FILLED_IN = ("impute", "indicator")


@dataclass(frozen=True)
class Settings:
    estimator: str  # the name of its class, for messages
    kind: str  # its name in model files and on the command line
    arguments: Mapping[str, Any]  # all those of the public class, as they were given
    subclass_arguments: Mapping[str, Any]  # any others that a user's subclass takes

    @property
    def method(self) -> str:
        return self.arguments["method"]

    @property
    def prior(self) -> Any:
        """As it was given, or None if it is flat."""
        given = self.arguments.get("prior")
        return None if self.method == "mle" or given == "flat" else given

    @property
    def shortcuts(self) -> bool:
        """False if only the PyMC model itself may be used."""
        return self.arguments.get("engine") != "pymc"

    @property
    def shows_progress(self) -> bool:
        return bool(self.arguments.get("progress", True))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws in each."""
        return int(self.arguments["chains"]), int(self.arguments["draws"])

    def changed(self, **arguments: Any) -> Self:
        return replace(self, arguments={**self.arguments, **arguments})


@dataclass(frozen=True)
class Fit:
    model: Any
    posterior: Posterior
    settings: Settings
    classes: Array  # the labels
    class_proportions: Array  # that the probabilities assume
    fingerprint: Array | None = None  # by which a posterior knows its training rows
    statistics: SufficientStatistics | None = None  # of those rows, to which more can be added

    @property
    def design(self) -> Any:
        return self.model.design

    @property
    def estimator(self) -> str:
        return self.settings.estimator

    @property
    def members(self) -> tuple["Fit", ...]:
        """So that code for any fit need not ask whether it is one-vs-rest."""
        return (self,)

    def tasks(self, observed: Observed) -> list[tuple["Fit", Observed]]:
        """Each member, with the rows as it sees them."""
        return [(self, observed)]

    def table(self, source: Source) -> Matrix:
        refuse_missing = self.settings.arguments.get("missing", "impute") not in _FILLED_IN
        return self.design.table(source, self.estimator, refuse_missing=refuse_missing)

    def with_posterior(self, posterior: Posterior) -> Self:
        if not is_generative(self.model):
            return replace(self, posterior=posterior)
        proportions = posterior.class_proportions[class_positions(self.model)]
        return replace(self, posterior=posterior, class_proportions=proportions)

    def map(self, change: Callable[["Fit"], "Fit"]) -> "Fit":
        """The fit of the changed members."""
        return change(self)

    def groups(self) -> dict[str, "xr.Dataset"]:
        """ArviZ's groups, labelled and in the user's units."""
        return self.posterior.groups(self.model, self.classes)


@dataclass(frozen=True)
class OneVsRestFit:
    """A binary fit for each class against the rest. Its methods mean what they do in `Fit`."""

    members: tuple[Fit, ...]
    estimator: str
    classes: Array
    class_proportions: Array

    @property
    def design(self) -> Any:
        """The first member's. The others have the same features, if not the same pairs."""
        return self.members[0].design

    @property
    def posterior(self) -> Posterior:
        """The first member's. The others have the same method and numbers of draws."""
        return self.members[0].posterior

    def tasks(self, observed: Observed) -> list[tuple[Fit, Observed]]:
        each = map(observed.one_against_rest, positives(len(self.classes)))
        return list(zip(self.members, each, strict=True))

    def map(self, change: Callable[[Fit], Fit]) -> "OneVsRestFit":
        return replace(self, members=tuple(map(change, self.members)))

    def groups(self) -> dict[str, "xr.Dataset"]:
        return joined_groups([member.groups() for member in self.members], self.classes)


AnyFit: TypeAlias = Fit | OneVsRestFit


def summary_groups(fit: AnyFit) -> dict[str, "xr.Dataset"]:
    """Its groups, without the single effects of any term that has a figure for the whole."""
    groups = fit.groups()
    return groups | {"posterior": without_single_effects(groups["posterior"], fit)}


def without_single_effects(posterior: "xr.Dataset", fit: AnyFit) -> "xr.Dataset":
    terms = (term for term in fit.design.random_effects if term.is_summarised)
    return posterior.drop_vars([f"{term.stem}_effect" for term in terms], errors="ignore")


def joined_groups(parts: list[dict[str, "xr.Dataset"]], classes: Array) -> dict[str, "xr.Dataset"]:
    """The groups of the members of one-vs-rest, along the dim "class"."""
    import xarray as xr

    labels = classes[positives(len(classes))]
    return {
        name: xr.concat(_with_every_term([with_sides(part[name]) for part in parts]), "class")
        .assign_coords({"class": labels})
        .transpose("chain", "draw", ..., missing_dims="ignore")
        for name in parts[0]
    }


def _with_every_term(groups: list["xr.Dataset"]) -> list["xr.Dataset"]:
    """Additive members choose their own pairs. One that a member lacks has a size of 0."""
    if "term" not in groups[0].dims:
        return groups
    terms = dict.fromkeys(term for group in groups for term in group.indexes["term"])
    return [group.reindex(term=list(terms), fill_value=0.0) for group in groups]


def with_sides(group: "xr.Dataset") -> "xr.Dataset":
    """A member's group, with its own two classes under the dim "side"."""
    if "class" not in group.dims:
        return group
    return group.rename({"class": "side"}).assign_coords(side=list(SIDES))


def thinned(fit: AnyFit, most_draws: int = 4_000) -> AnyFit:
    """With no more draws than is enough to look at."""
    numbers = parameter_count(fit.members[0].model) * len(fit.members)
    size = min(most_draws, max(_LEAST_THINNED_DRAWS, _THINNED_NUMBERS // numbers))
    return fit.map(lambda own: own.with_posterior(own.posterior.thinned(own.model, size)))


def single_draws(fit: AnyFit, count: int) -> Iterator[AnyFit]:
    """Fits that each take one draw of the posterior for the truth."""
    rng = generator(0)

    def one(member: Fit) -> Fit:
        draw = {name: values[0] for name, values in member.posterior.some(1, rng).items()}
        return member.with_posterior(Posterior.point(draw))

    return (fit.map(one) for _ in range(count))
