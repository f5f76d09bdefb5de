"""Tables with no usable column, and scikit-learn's selection of columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from support import ALL, close, refused

import bayesclf as bc

USELESS = pd.DataFrame({"one": [1.0] * 4, "site": "a", "empty": np.nan})
LABELS = [0, 0, 0, 1]


def warns_of_no_features():
    return pytest.warns(bc.BayesclfWarning, match="Only the class proportions")


@pytest.mark.parametrize("make", ALL)
def test_constant_columns_leave_the_class_proportions(make):
    X = USELESS[["one", "site"]]
    with warns_of_no_features() as caught:
        fitted = make(method="mle").fit(X, LABELS)
    assert len(caught) == 1
    close(fitted.predict_proba(X[:1]), [[0.75, 0.25]], 1e-6)


def test_so_do_ignored_columns_and_rows_in_parts():
    with warns_of_no_features(), pytest.warns(bc.BayesclfWarning, match="identifier"):
        bc.LDA().fit(pd.DataFrame({"name": [f"n{row}" for row in range(40)]}), LABELS * 10)
    with warns_of_no_features():
        bc.NaiveBayes().partial_fit(USELESS, LABELS)
    parts = dd.from_pandas(USELESS.assign(y=LABELS), npartitions=2)
    with warns_of_no_features():
        bc.NaiveBayes().fit(parts.drop(columns="y"), parts["y"])


def test_the_command_says_so(command, tmp_path):
    USELESS[["one", "site"]].assign(y=LABELS).to_csv(tmp_path / "t.csv", index=False)
    status, _, errors = command("fit", tmp_path / "t.csv", "--target", "y", "--out", tmp_path / "m")
    assert status == 0
    assert "warning: No features are left" in errors


def shops(levels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["noise", "x"])
    X.insert(0, "shop", pd.Categorical(rng.choice(list(levels), 200)))
    return X, X["x"] + rng.normal(size=200) > 0


SELECTORS = [
    SelectFromModel(bc.LogisticRegression()),
    RFE(bc.LogisticRegression(), n_features_to_select=1),
    RFECV(bc.LDA(), cv=2),
]


@pytest.mark.parametrize("selector", SELECTORS)
def test_selection_refuses_a_column_of_several_dummies_and_the_remedy_works(selector):
    X, y = shops("abc")
    if isinstance(selector, RFE) and tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 10):
        pytest.skip("This RFE itself refuses text, before any fit.")
    with refused("column 'shop'", "get_dummies"):
        selector.fit(X, y).transform(X)
    assert "x" in selector.fit(pd.get_dummies(X, dtype=float), y).get_feature_names_out()


def test_selection_takes_a_column_of_one_dummy():
    assert SELECTORS[0].fit(*shops("ab")).get_feature_names_out().tolist() == ["x"]


def test_selection_is_not_fooled_where_the_number_of_coefficients_fits_by_chance():
    X, y = shops("abc")
    fitted = bc.LogisticRegression().fit(X.assign(site="one"), y)
    assert fitted.coef_.shape == (1, 4)
    with refused("'shop'", "'site'"):
        SelectFromModel(FrozenEstimator(fitted)).fit(X.assign(site="one"), y).get_support()
