"""Data and small helpers that the tests share."""

import re
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesclf as bc
from bayesclf._inference.fitting import model_rows

ROOT = Path(__file__).parent.parent
DATA = ROOT / "data"
FIXTURES = ROOT / "tests" / "fixtures"


def one_vs_rest(**settings):
    return bc.OneVsRest(bc.LogisticRegression(**settings))


GENERATIVE = [bc.QDA, bc.LDA, bc.NaiveBayes]
SINGLE = [*GENERATIVE, bc.LogisticRegression]
ALL = [*SINGLE, one_vs_rest]
ENGINES = ["auto", "pymc"]
# For tests of something else, on rows that are noise or too few for the model
MAY_PREDICT_BADLY = pytest.mark.filterwarnings("ignore:.*worse than the class proportions")


def tolerant(make, **settings):
    """A classifier that accepts missing cells."""
    return make(**settings) if make in GENERATIVE else make(missing="impute", **settings)


@cache
def from_the_guide(name, number=0, /):
    """One of its examples of a class, so that what the guide shows is what is tested."""
    guide = (ROOT / "docs/how-to/custom-model.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    code = [block for block in blocks if f"class {name}(" in block][number]
    # A module of its own, since a model file finds a class by its module and its name.
    names = {"__name__": __name__ if (name, number) == ("Probit", 1) else "guide"}
    exec(code, names)
    return names[name]


def __getattr__(name):
    # On first use, since it imports PyMC. This is the one with a setting and `log_scores`.
    if name != "Probit":
        raise AttributeError(name)
    return from_the_guide("Probit", 1)


def column(*values):
    return np.array(values, dtype=float)[:, None]


# Unit variances and means 1 and 4, so the log-odds of "a" are 7.5 - 3x.
GX, GY = column(0, 2, 3, 5), np.array(["a", "a", "b", "b"])
G_AT_2 = 1 / (1 + np.exp(-1.5))
# One in four and three in four, so the slope is ln 9.
LX, LY = column(0, 0, 0, 0, 1, 1, 1, 1), np.array([0, 0, 0, 1, 0, 1, 1, 1])


def table(name):
    target = {"pima": "type", "heart": "disease"}.get(name.split("_")[0], "species")
    frame = pd.read_csv(DATA / f"{name}.csv")
    return frame, frame.pop(target)


def blobs(classes, d, rows=60, seed=0):
    """Overlapping classes with correlated features in assorted units."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    x = rng.normal(size=(rows, d)) + 0.5 * rng.normal(size=(classes, d))[y]
    x = x @ (np.eye(d) + 0.3 * rng.normal(size=(d, d)))
    return x * 10.0 ** rng.integers(-1, 2, d) + rng.normal(size=d), y


def mixed(classes=3, rows=90, seed=0, missing=0.0):
    """Numbers, text of two and of three levels, and perhaps empty cells."""
    x, y = blobs(classes, 2, rows, seed)
    rng = np.random.default_rng(seed + 1)
    frame = pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue"], rows),
            "height": x[:, 0],
            "owner": rng.choice(["no", "yes"], rows),
            "weight": x[:, 1],
        }
    )
    return frame.mask(rng.random(frame.shape) < missing), np.array(list("pqrstu"))[y]


def patients(rows=300, seed=0):
    """Text and numbers on an index of their own. Sex alone has no effect."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "race": rng.choice(["asian", "black", "white"], rows, p=[0.2, 0.3, 0.5]),
            "age": rng.integers(20, 80, rows).astype(float),
            "sex": rng.choice(["F", "M"], rows),
            "dose": rng.lognormal(size=rows),
            "site": rng.choice(list("abcdef"), rows),
        },
        index=np.arange(rows) * 2 + 100,
    )
    score = (X.age - 50) / 20 + (X.race == "black") - np.log(X.dose) / 2 + (X.site < "c")
    return X, np.where(rng.random(rows) < expit(score - 1), "yes", "no")


def model_and_rows(classifier, X, y, weights=None):
    """The model that a fit would use, and the rows as it would see them."""
    settings = classifier._checked_settings()
    training = classifier._read(X, y, weights, settings)
    model = classifier._make_model(training, settings.prior)
    return model, model_rows(model, training, settings)


@contextmanager
def refused(*phrases):
    """Expect a BayesclfError that is a ValueError, with each phrase in its message."""
    with pytest.raises(bc.BayesclfError) as caught:
        yield
    assert isinstance(caught.value, ValueError)
    for phrase in phrases:
        assert phrase in str(caught.value)


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
