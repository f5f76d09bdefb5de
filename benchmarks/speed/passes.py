"""Counting a fit's passes over rows in Dask. The tests import this too."""

from sklearn.base import clone


def fit_and_passes(classifier, X, y, parts):
    """The fit on Dask, and how often it read each part."""
    import dask
    import dask.array as da

    reads, size = [], len(X) // parts

    def read(number):
        reads.append(number)
        return X[size * number :][:size]

    each = (dask.delayed(read)(number) for number in range(parts))
    rows = da.concatenate([da.from_delayed(part, (size, X.shape[1]), float) for part in each])
    return clone(classifier).fit(rows, y), len(reads) / parts
