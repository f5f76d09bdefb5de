"""Rows as the data containers of a PyMC model hold them."""

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.protocol import Labelled


def class_data(rows: Rows) -> Labelled:
    """Each row's class as a position, and any weights."""
    data: Labelled = {"y_data": (("row",), rows.y)}
    if (rows.weights != 1).any():
        # A dim of their own, so that predictions for other rows can leave them as they are
        data["sample_weight"] = (("weighted_row",), rows.weights)
    return data


def feature_data(name: str, cells: Array, dim: str) -> Labelled:
    """Cells (row, dim), and which are missing, since a container cannot hold NaN."""
    missing = np.isnan(cells)
    return {
        f"{name}_data": (("row", dim), np.where(missing, 0.0, cells)),
        f"{name}_missing": (("row", dim), missing.astype(float)),
    }
