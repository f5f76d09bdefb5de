"""A few weighted rows that a normal density cannot tell from many.

The likelihood of complete rows depends on them only through their number, mean and scatter. The
d + 1 corners of a simplex can be given any mean and scatter, and their weights any sum.
"""

import numpy as np

from bayesclf._core.numerics import Array, contrasts, ratio
from bayesclf._data.lazy import At, LazyMatrix
from bayesclf._data.rows import Products, Rows
from bayesclf._models.shared.missing_cells import missing_counts


def equivalent_rows(rows: Rows, products: Products) -> Rows:
    """Stand-ins for the complete rows, if they are fewer, and then the incomplete rows."""
    d, classes = rows.cells.shape[1], len(rows.classes)
    if not (rows.in_memory or d):
        return Rows(np.empty((classes, 0)), np.arange(classes), rows.class_sizes, rows.classes)
    if not rows.in_memory:
        return Rows(*_stand_ins(rows, products), rows.classes)
    incomplete = np.zeros(len(rows.y), dtype=bool)
    if rows.has_missing:
        incomplete = missing_counts(rows.cells) > 0
    if (
        len(incomplete) - incomplete.sum() <= classes + d * (classes if products == "each" else 1)
        or not d
    ):
        return rows
    x, y, weights = _stand_ins(rows.subset(~incomplete), products)
    rest = np.flatnonzero(incomplete)
    places = np.append(~np.arange(len(y)), rest)  # negative for a stand-in

    def read(at: At) -> Array:
        chosen = places[at]
        block = rows.cells[np.maximum(chosen, 0)]
        block[chosen < 0] = x[~chosen[chosen < 0]]
        return block

    y, weights = np.append(y, rows.y[rest]), np.append(weights, rows.weights[rest])
    return Rows(LazyMatrix((len(y), d), read), y, weights, rows.classes)


def _stand_ins(rows: Rows, products: Products) -> tuple[Array, Array, Array]:
    moments = rows.moments(products)
    assert moments.scatter is not None
    sizes, parts = moments.counts[:, 0], []
    # A pooled scatter may as well all be one class's.
    owners = range(len(sizes)) if products == "each" else [sizes.argmax()]
    scatters = dict(zip(owners, moments.scatter, strict=True))
    for k in np.flatnonzero(sizes):
        corners = np.zeros((1, moments.counts.shape[1]))
        if k in scatters:
            corners = contrasts(corners.size + 1).T @ _root(scatters[k])
        weights = np.full(len(corners), sizes[k] / len(corners))
        x = moments.means[k] + corners / np.sqrt(weights[0])
        parts.append((x, np.full(len(x), k), weights))
    x, y, weights = map(np.concatenate, zip(*parts, strict=True))
    return x, y, weights


def _root(scatter: Array) -> Array:
    """R with R' R = scatter, which may be singular."""
    spread = np.sqrt(np.maximum(scatter.diagonal(), 0.0))
    values, vectors = np.linalg.eigh(ratio(scatter, np.outer(spread, spread)))
    return (vectors * np.sqrt(np.maximum(values, 0.0))).T * spread
