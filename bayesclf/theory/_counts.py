"""How many free parameters each model has."""

import pandas as pd

from bayesclf._core.errors import check_count


def parameter_counts(features: int, classes: int = 2) -> pd.DataFrame:
    """Count the free parameters of each kind of model.

    In "logistic", the score of one class is fixed by those of the others. "binary table" is the
    unrestricted joint distribution of binary features, which "bernoulli naive bayes" replaces. The
    counts are exact at any size.

    Parameters
    ----------
    features : int
        The number of features.
    classes : int, default=2
        The number of classes.

    Returns
    -------
    DataFrame
        A row for each model. `per_class` counts the parameters of one class's density or score,
        `shared` those of the class prior and of any common covariance, and `total` all of them.

    Examples
    --------
    >>> import bayesclf as bc
    >>> bc.theory.parameter_counts(features=10)
                           per_class  shared  total
    model
    logistic                      11       0     11
    one-vs-rest                   11       0     11
    lda                           10      56     76
    qda                           65       1    131
    gaussian naive bayes          20       1     41
    bernoulli naive bayes         10       1     21
    binary table                1023       1   2047
    """
    check_count("features", features)
    check_count("classes", classes, least=2)
    d, k = int(features), int(classes)
    covariance = d * (d + 1) // 2
    # Each class's own, how many classes have their own, and the shared ones
    parts = {
        "logistic": (d + 1, k - 1, 0),
        "one-vs-rest": (d + 1, 1 if k == 2 else k, 0),
        "lda": (d, k, covariance + k - 1),
        "qda": (d + covariance, k, k - 1),
        "gaussian naive bayes": (2 * d, k, k - 1),
        "bernoulli naive bayes": (d, k, k - 1),
        "binary table": (2**d - 1, k, k - 1),
    }
    rows = [(own, shared, own * copies + shared) for own, copies, shared in parts.values()]
    # Python's own integers, where those of NumPy would overflow
    kind = "int64" if max(row[2] for row in rows) < 2**63 else object
    index = pd.Index(parts, name="model")
    return pd.DataFrame(rows, index, ["per_class", "shared", "total"], dtype=kind)
