"""The additive model: a term for each column, and then the pairs that the rows support.

Pairs join a few at a time, and the scales are learnt again before the next are screened. A pair
must promise more evidence than the logarithm of the number of pairs, which is a prior of about
one true pair among them all, and a little more since its scale is chosen to suit it. The search
ends when none does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, Self, TypeAlias

import numpy as np

from bayesclf._core.errors import warn
from bayesclf._data.design import bases
from bayesclf._data.design.design import Design
from bayesclf._data.design.margin import Margin
from bayesclf._data.design.naming import with_names
from bayesclf._data.design.term import Term
from bayesclf._data.design.variable import Variable
from bayesclf._data.lazy import LazyMatrix
from bayesclf._data.sample import Sample
from bayesclf._data.training import TrainingData
from bayesclf._models.logistic.additive.columns import main_effects, search_sample, variables_of
from bayesclf._models.logistic.additive.screening import Screen
from bayesclf._models.logistic.from_data import logistic_model
from bayesclf._models.logistic.mixed_mode import MixedEffectsSolver
from bayesclf._models.logistic.model import Logistic
from bayesclf._models.logistic.scales.evidence import LOOSE, Evidence, maximise_evidence
from bayesclf._models.logistic.scales.hyperprior import SCEPTICAL, Scales
from bayesclf._models.logistic.scales.learning import Start
from bayesclf.priors import Normal

Pair: TypeAlias = tuple[int, int]
# Or a number of pairs, or the pairs of columns themselves
Interactions: TypeAlias = Literal["auto"] | int | Sequence[Pair]

_SHORTLIST, _AT_ONCE = 12, 4
_COST_OF_A_SCALE = 2.0  # in nats
# A much weaker pair often only echoes the best, so it waits for the next round.
_SHARE_OF_BEST = 0.15
# A pair that promises so many nats can afford finer functions.
_GAIN_FOR_DETAIL, _DETAILED_FUNCTIONS = 40.0, 6
_MOST_PARAMETERS = 2_000  # past which no more pairs are sought


@dataclass(frozen=True)
class _Trial:
    """Some terms, fitted to the sample."""

    sample: Sample
    solver: MixedEffectsSolver
    evidence: Evidence

    @classmethod
    def of(cls, sample: Sample, terms: Sequence[Term], earlier: Self | None = None) -> Self:
        design = Design(sample.schema, with_names(terms), impute=True)
        rows = replace(sample.rows, cells=design.matrix(LazyMatrix.of(sample.table)))
        solver = Logistic(design, len(rows.classes), Normal()).solver(rows)
        layout, scales = solver.layout, Scales.of(solver.layout, [], SCEPTICAL)
        start = Start(layout.start(rows.class_proportions), scales.start())
        if earlier:
            parameters = earlier.solver.layout.parameters(earlier.evidence.vector)
            start = Start(layout.vector(parameters), scales.start(earlier.evidence.log_scales))
        near = solver.without_priors_of(layout.owner >= 0)
        return cls(
            sample, solver, maximise_evidence(near, scales, *start, rows.weights.sum(), LOOSE)
        )

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.solver.design.terms


def additive_model(training: TrainingData, interactions: Interactions) -> Logistic:
    sample = search_sample(training)
    terms = main_effects(training, sample)
    if not isinstance(interactions, str | int):
        terms += _given_pairs(sample, interactions)
    if not terms:
        return logistic_model(training, Design(training.schema, ()), Normal())
    trial = _Trial.of(sample, terms)
    if isinstance(interactions, str | int) and interactions != 0:
        trial = _with_pairs(trial, None if isinstance(interactions, str) else interactions)

    # The sample has more than its share of the rare classes, which moves only the bias.
    link, design = trial.solver.link, trial.solver.design
    theta = trial.evidence.vector.reshape(trial.solver.layout.shape).copy()
    theta[:, 0] += link.start(training.rows.class_proportions)[0]
    theta[:, 0] -= link.start(sample.rows.class_proportions)[0]
    start = Start(theta.ravel(), trial.evidence.log_scales)
    del trial  # with its design matrix, before another is made
    return logistic_model(training, design, Normal(), start=start)


def _with_pairs(trial: _Trial, wanted: int | None) -> _Trial:
    sample = trial.sample
    margins = [own for v in variables_of(sample) if (own := bases.pair_margin(v, sample))]
    values = [margin.values(sample.table) for margin in margins]
    candidates = list(combinations(range(len(margins)), 2))
    least_gain = np.log(max(len(candidates), 3)) + _COST_OF_A_SCALE if wanted is None else -np.inf
    room = len(candidates) if wanted is None else min(wanted, len(candidates))
    while room and (wanted or len(trial.solver.layout.inner_at) < _MOST_PARAMETERS):
        screen = Screen(trial.solver.layout, trial.solver.rows, trial.evidence, values)
        chosen = dict([*_best_pairs(screen, candidates, least_gain).items()][:room])
        if not chosen:
            break
        added = []
        for (first, second), gain in chosen.items():
            candidates.remove((first, second))
            added.append(_pair(margins[first], margins[second], sample, gain))
        del screen
        trial.solver.rows.cache.clear()
        trial, room = _Trial.of(sample, [*trial.terms, *added], trial), room - len(added)
    return trial


def _best_pairs(screen: Screen, candidates: list[Pair], least_gain: float) -> dict[Pair, float]:
    """The next to join, best first, with their gains."""
    rough = screen.rough_gains()
    shortlist = sorted(candidates, key=lambda pair: -rough[pair])[:_SHORTLIST]
    gains = {pair: screen.gain(*pair) for pair in shortlist}
    best = max(gains.values())
    chosen: dict[Pair, float] = {}
    for pair in sorted(gains, key=lambda pair: -gains[pair]):
        # Near-copies of one column would otherwise bring in the same pair several times.
        overlaps = sum(len({*pair} & {*other}) for other in chosen)
        is_strong = gains[pair] == best or gains[pair] > _SHARE_OF_BEST * best
        if gains[pair] > least_gain and is_strong and overlaps < 2 and len(chosen) < _AT_ONCE:
            chosen[pair] = gains[pair]
    return chosen


def _pair(first: Margin, second: Margin, sample: Sample, gain: float = 0.0) -> Term:
    if gain > _GAIN_FOR_DETAIL * (len(sample.rows.classes) - 1):
        first, second = (
            bases.pair_margin(margin.variable, sample, _DETAILED_FUNCTIONS) or margin
            for margin in (first, second)
        )
    return bases.pair(f"{first.label}:{second.label}", first, second, sample)


def _given_pairs(sample: Sample, pairs: Sequence[Pair]) -> list[Term]:
    schema, terms = sample.schema, []
    for columns in pairs:
        first, second = (
            bases.pair_margin(Variable(schema, np.array([column])), sample) for column in columns
        )
        if first and second:
            terms.append(_pair(first, second, sample))
        else:
            warn(
                f"The pair of {schema.mention(columns)} is left out, since one of them is "
                "constant, empty or ignored."
            )
    return terms
