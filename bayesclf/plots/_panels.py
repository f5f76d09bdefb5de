"""What each panel of `effects` shows: the places that are chosen, and the estimates there."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from bayesclf._core.numerics import Array
from bayesclf._models.logistic.effects.domains import Interval, Levels
from bayesclf._models.logistic.effects.effect import Effect, Estimate
from bayesclf.plots._axis import Scale, place_in_words
from bayesclf.plots._canvas import short

_CURVE_POINTS, _LINE_POINTS, _MAP_POINTS = 120, 60, 45
_MOST_LEVELS, _MOST_LINES, _MOST_BANDS, _MOST_CLASS_PANELS = 14, 200, 4, 6
_NEAR = 5  # cells of a heat map, within which a row counts as near
_FEW_VALUES, _MOST_NAMED_LINES = 12, 7


@dataclass(frozen=True)
class Panel:
    """`kind` is "curve", "points", "lines" (one for each level), "map" or "grid"."""

    kind: str
    name: str
    axes: list[Scale | Levels]  # a pair of a number and a category has the number first
    places: list[Array]
    estimate: Estimate  # NaN where it is hidden
    missing: Estimate | None = None  # (1, score): the effect of a missing cell
    score: int | None = None  # the one that a panel of a pair shows
    named: Array | None = None  # the positions of the lines that have a colour and a name
    notes: list[str] = field(default_factory=list)

    def negated(self) -> "Panel":
        """That of the other of two classes."""
        missing = self.missing and self.missing.negated()
        return replace(self, estimate=self.estimate.negated(), missing=missing)


def panel_count(effect: Effect, scores: list[int]) -> int:
    count = sum(map(effect.bears_on, scores))
    return min(count, 1 if len(effect.inputs) == 1 else _MOST_CLASS_PANELS)


def panels_of(effect: Effect, scores: list[int], prob: float) -> Iterator[Panel]:
    """One for a single input, and for a pair one for each of these scores."""
    notes = []
    if effect.is_joint:
        notes.append("with their main effects")
    if effect.held:
        held = [f"{short(d.name, 14)} = {place_in_words(d, d.typical)}" for d in effect.held]
        notes.append("at " + ", ".join(held if len(held) <= 3 else [*held[:2], "…"]))
    if len(effect.domains) == 1:
        panel = _single(effect, scores, prob)
        yield replace(panel, notes=[*notes, *panel.notes])
        return
    scores = [*filter(effect.bears_on, scores)]
    panel = _pair(effect, scores, prob)
    strength = np.nan_to_num(abs(panel.estimate.mean)).max(axis=(0, 1))
    if len(scores) > _MOST_CLASS_PANELS:
        notes.append(f"one of the {_MOST_CLASS_PANELS} most affected classes")
    for at in np.sort(np.argsort(-strength, kind="stable")[:_MOST_CLASS_PANELS]):
        estimate = _of_scores(panel.estimate, [at])
        yield replace(panel, estimate=estimate, score=scores[at], notes=[*notes, *panel.notes])


def _single(effect: Effect, scores: list[int], prob: float) -> Panel:
    (domain,), notes, missing = effect.domains, [], None
    axis: Scale | Levels
    if isinstance(domain, Levels):
        kind, axis, places = "points", domain, domain.sample[0]
        if len(places) > _MOST_LEVELS:
            places = places[_extremes(effect.estimate([places]).mean[:, scores], _MOST_LEVELS)]
            notes.append(f"the {_MOST_LEVELS} most extreme of {len(domain.labels):,} levels")
    else:
        # On an uneven scale a straight line would look like a curve.
        kind, axis = "curve", Scale(domain) if effect.is_straight else Scale.of(domain)
        places = np.union1d(axis.grid(_CURVE_POINTS), domain.knots)
    if domain.had_missing:
        missing = _of_scores(effect.estimate([np.array([np.nan])], prob), scores)
        # A cell that is only imputed has the average effect, which is no news.
        if all(ends is None or abs(ends).max() < 1e-9 for ends in missing):
            missing = None
    estimate = _of_scores(effect.estimate([places], prob), scores)
    return Panel(kind, effect.name, [axis], [places], estimate, missing, notes=notes)


def _pair(effect: Effect, scores: list[int], prob: float) -> Panel:
    domains = effect.domains
    numbers = sum(isinstance(domain, Interval) for domain in domains)
    kind = ("grid", "lines", "map")[numbers]
    axes = [Scale.of(own) if isinstance(own, Interval) else own for own in domains]
    size = _MAP_POINTS if kind == "map" else _LINE_POINTS
    places = [axis.grid(size) if isinstance(axis, Scale) else axis.sample[0] for axis in axes]

    notes, most = [], _MOST_LINES if kind == "lines" else _MOST_LEVELS
    for at, axis in enumerate(axes):
        if isinstance(axis, Levels) and len(axis.labels) > most:
            reach = abs(effect.estimate(places).mean[..., scores]).max(axis=(1 - at, 2))
            places[at] = np.sort(np.argsort(-reach, kind="stable")[:most]).astype(float)
            notes.append(f"the {most} most extreme of {len(axis.labels):,} levels")
    has_interval = kind != "lines" or min(map(len, places)) <= _MOST_BANDS
    estimate = effect.estimate(places, prob if has_interval else None)
    estimate = _of_scores(estimate, scores)
    if kind == "lines" and isinstance(axes[0], Levels):
        axes, places = axes[::-1], places[::-1]
        estimate = estimate.map(lambda values: values.swapaxes(0, 1))
    near = _near_rows(axes, places)
    shown = near if near.any() else ~near
    for first, second in effect.empty_cells if kind == "grid" else ():
        shown &= ~np.outer(places[0] == first, places[1] == second)
    estimate = estimate.map(lambda values: np.where(shown[..., None], values, np.nan))
    named = _named_lines(estimate.mean) if kind == "lines" else None
    return Panel(kind, effect.name, axes, places, estimate, named=named, notes=notes)


def _named_lines(mean: Array) -> Array:
    """Of lines (place, level, score): all that are shown, or of many the furthest from 0."""
    shown = np.flatnonzero(~np.isnan(mean).all(axis=(0, 2)))
    if len(shown) <= _MOST_NAMED_LINES:
        return shown
    reach = np.nanmax(abs(mean[:, shown]), axis=(0, 2))
    return np.sort(shown[np.argsort(-reach, kind="stable")[: _MOST_NAMED_LINES - 1]])


def _near_rows(axes: list[Scale | Levels], places: list[Array]) -> Array:
    """Which combinations of places have rows at or near them. Without rows, none has."""
    near, cells = np.zeros([*map(len, places)], dtype=bool), []
    for axis, own in zip(axes, places, strict=True):
        rows = axis.rows if isinstance(axis, Levels) else axis.domain.rows
        if rows is None:
            return near
        if isinstance(axis, Levels):
            cells.append(np.where(np.isin(rows, own), np.searchsorted(own, rows), np.nan))
        else:
            cells.append(np.clip(axis.forward(rows), 0, 1) * (len(own) - 1))
    first, second = np.round(cells)[:, ~np.isnan(cells).any(axis=0)].astype(int)
    near[first, second] = True
    if isinstance(axes[0], Levels) or not near.any():
        return near
    if isinstance(axes[1], Scale):
        for which, own in enumerate(map(np.unique, (first, second))):
            # The gaps between a column's few values are not worth hiding.
            if len(own) <= _FEW_VALUES:
                nearest = abs(np.arange(near.shape[which])[:, None] - own).argmin(axis=1)
                near = near.take(own[nearest], axis=which)
        return ndimage.distance_transform_edt(~near) <= _NEAR
    # A level's curve runs from its first row to its last.
    between = np.logical_or.accumulate(near) & np.logical_or.accumulate(near[::-1])[::-1]
    return ndimage.binary_dilation(between, np.ones((3, 1), dtype=bool))


def _extremes(values: Array, count: int) -> Array:
    """The positions of the lowest and the highest of values (level, score), in rising order."""
    if values.shape[1] > 1:
        return np.sort(np.argsort(-abs(values).max(axis=1), kind="stable")[:count])
    order = np.argsort(values[:, 0], kind="stable")
    return np.concatenate([order[: count // 2], order[-count // 2 :]])


def _of_scores(estimate: Estimate, positions: list[int]) -> Estimate:
    return estimate.map(lambda values: values[..., positions])
