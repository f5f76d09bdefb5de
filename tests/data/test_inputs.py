"""Containers, columns, levels, labels, weights, settings and limits."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special, stats
from support import (
    ALL,
    ENGINES,
    GENERATIVE,
    GX,
    GY,
    LX,
    LY,
    SINGLE,
    blobs,
    close,
    column,
    mixed,
    refused,
    table,
    tolerant,
)

import bayesclf as bc

every_model = pytest.mark.parametrize("make", ALL)

CONTAINERS = {
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda X: X.astype(
        {"colour": pd.CategoricalDtype(["red", "unused", "green", "blue"]), "owner": "category"}
    ),
    "objects": lambda X: X.astype(object),
    "booleans": lambda X: X.assign(owner=X["owner"].map({"yes": True, "no": False})),
    "decimals": lambda X: X.assign(height=X["height"].map(Decimal, na_action="ignore")),
    "blank text": lambda X: X.fillna({"colour": " ", "owner": ""}),
    "polars": pl.from_pandas,
    "polars categorical": lambda X: pl.from_pandas(X).cast({"colour": pl.Categorical}),
    "array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
    "dict": lambda X: X.to_dict("list"),
    "records": lambda X: X.to_dict("records"),
}


@every_model
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_answer(make, container):
    X, y = mixed(missing=0.1)
    other = CONTAINERS[container](X)
    expected = tolerant(make).fit(X, y).predict_proba(X)
    close(tolerant(make).fit(other, list(y)).predict_proba(other), expected, 1e-8)


def test_a_masked_cell_is_missing():
    masked = np.ma.masked_equal([[0.0, 1], [2, 99], [3, 2], [5, 7]], 99)
    close(bc.LDA().fit(masked, GY).coef_, bc.LDA().fit(masked.filled(np.nan), GY).coef_)


@every_model
def test_the_input_is_left_unchanged(make):
    X, y = blobs(2, 3)
    X[0, 0] = np.nan
    X.flags.writeable = False
    close(tolerant(make).fit(X, y).predict_proba(X).sum(axis=1), 1.0)


@every_model
def test_columns_are_matched_by_name(make):
    X, y = mixed()
    fitted = make().fit(X, y)
    shuffled = X[X.columns[::-1]].assign(when=pd.Timestamp(0))
    close(fitted.predict_proba(shuffled), fitted.predict_proba(X), 0)
    with refused("column 'height'", "Did you mean 'Height'"):
        fitted.predict(X.rename(columns={"height": "Height"}))
    with refused("'height'", "more than once"):
        fitted.predict(pd.concat([X, X["height"]], axis=1))
    assert fitted.predict_proba(X[:0]).shape == (0, 3)


@every_model
@pytest.mark.parametrize("method", ["mle", "map"])
def test_a_constant_column_is_as_good_as_absent(make, method):
    X, y = mixed(2)
    expected = make(method=method).fit(X, y).predict_proba(X)
    noise = np.where(np.arange(90) % 2, 0.3, 0.1 + 0.2)
    fitted = make(method=method).fit(X.assign(year=2020, word="same", noise=noise), y)
    close(fitted.predict_proba(X.assign(year=-1e9, word="same", noise=np.nan)), expected)
    assert not fitted.summary().index.str.contains("year|noise").any()


@every_model
@pytest.mark.parametrize("codes", [(1, 2), (0, 1000), (1, 0), ("no", "yes"), (False, True)])
def test_the_codes_of_two_categories_do_not_matter(make, codes):
    recoded = np.array(codes)[LX.astype(int)]
    close(make().fit(recoded, LY).predict_proba(recoded), make().fit(LX, LY).predict_proba(LX))


@pytest.mark.parametrize("codes", [(0, 1, 2), (1, 2, 3), (1000, 0, 7), ("1", "01", "001")])
def test_the_codes_of_declared_categories_do_not_matter(codes):
    X = np.array(codes)[[0, 0, 1, 2, 0, 1, 1, 2], None]
    fitted = bc.NaiveBayes("categorical", method="mle").fit(X, list("aaaabbbb"))
    close(fitted.predict_proba(X[1:4])[:, 0], [2 / 3, 1 / 3, 1 / 2])


def test_text_columns_are_dummy_coded_against_their_first_level():
    X, y = mixed(2)
    dummies = pd.get_dummies(X, prefix_sep="=", drop_first=True).astype(float)
    for kind in (bc.LogisticRegression, bc.QDA):
        ours, by_hand = (kind(method="mle").fit(Z, y).params_ for Z in (X, dummies))
        ours = ours.sel({dim: list(dummies) for dim in ours.dims if dim.startswith("feature")})
        for name in ours:
            close(ours[name], by_hand[name], 1e-7)


def test_mixed_columns_under_smoothing():
    X = pd.DataFrame({"x": GX[:, 0], "t": list("uuvv")})
    fitted = bc.NaiveBayes(prior="flat", smoothing=1).fit(X, GY)
    close(fitted.predict_proba([[2, "u"]])[0, 0], 0.930772, 1e-6)


def test_an_unseen_level_is_skipped():
    X = pd.DataFrame({"p": list("aabb"), "q": list("aabb")})
    fitted = bc.NaiveBayes(method="mle", smoothing=1).fit(X, GY)
    with pytest.warns(bc.BayesclfWarning, match="column 'q': 'z'"):
        close(fitted.predict_proba([["a", "z"]]), [[0.75, 0.25]])


@every_model
def test_unseen_levels_warn_once_and_score_as_missing(make):
    X, y = mixed()
    with pytest.warns(bc.BayesclfWarning, match="'colour': 'pink'.*'owner': 'maybe'") as caught:
        p = make().fit(X, y).predict_proba(X.assign(colour="pink", owner="maybe"))
    assert len(caught) == 1
    with pytest.warns(bc.BayesclfWarning, match="'colour' is empty"):
        close(p, tolerant(make).fit(X, y).predict_proba(X.assign(colour=None, owner=None)))


@every_model
def test_an_identifier_is_called_out_and_ignored(make):
    X, y = mixed()
    with pytest.warns(bc.BayesclfWarning, match="'name' looks like an identifier") as caught:
        fitted = make().fit(X.assign(name=[f"P{i}" for i in range(90)]), y)
    assert len(caught) == 1
    close(fitted.predict_proba(X), make().fit(X, y).predict_proba(X))


def test_look_alike_labels_and_levels_are_reported():
    with pytest.warns(bc.BayesclfWarning, match="target.*'Yes', 'yes '"):
        bc.LDA().fit(GX, ["No", "No", "Yes", "yes "])
    with pytest.warns(bc.BayesclfWarning, match="'x0'.*'F', 'f'"):
        bc.LDA().fit([["M"], ["F"], ["f"], ["M"]], GY)


def test_a_shuffled_target_is_reported():
    X, y = table("pima_train")
    for pair in ((X.sort_values("age"), y), (X, y[::-1])):
        with pytest.warns(bc.BayesclfWarning, match="different order"):
            bc.LDA().fit(*pair)
    assert bc.LDA().fit(X.to_numpy()[::-1], y[::-1]).score(X, y) > 0.7


@pytest.mark.filterwarnings("ignore:Weights count as repeated rows")
def test_weighted_identifiers_and_dates_are_called_out():
    X, y = mixed()
    with pytest.warns(bc.BayesclfWarning, match="identifier.*but is used"):
        bc.LDA().fit(X.assign(name=[f"P{i}" for i in range(90)]), y, np.full(90, 5))
    with pytest.warns(bc.BayesclfWarning, match="'day' holds dates"):
        bc.LDA().fit(X.assign(day=["2024-01-05", "2024-02-01"] * 45), y)


def test_one_row_may_be_a_series_or_a_dict():
    X, y = mixed()
    fitted = bc.QDA().fit(X, y)
    for row in (X.iloc[0], X.iloc[0].to_dict()):
        close(fitted.predict_proba(row), fitted.predict_proba(X[:1]))
    with refused("one for each row"):
        fitted.score(X, y[:5])


@every_model
@pytest.mark.parametrize("labels", [("z", "a"), (True, False), (2, 1), (7.0, -3.0)])
def test_labels_keep_their_type(make, labels):
    y = [labels[0], labels[0], labels[1], labels[1]]
    fitted = make().fit(GX, y)
    assert fitted.classes_.tolist() == sorted(labels)
    assert [(label, type(label)) for label in fitted.predict(GX).tolist()] == [
        (label, type(label)) for label in y
    ]


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", ["mle", "map"])
def test_a_weight_of_two_repeats_the_row(kind, engine, method):
    weighted = kind(method=method, engine=engine).fit(GX, GY, [1, 2, 1, 1])
    repeated = kind(method=method).fit(GX[[0, 1, 1, 2, 3]], GY[[0, 1, 1, 2, 3]])
    close(weighted.predict_proba(GX), repeated.predict_proba(GX))


def test_poisson_and_multinomial_densities():
    X, y = np.array([[2, 0, 1], [4, 1, 1], [0, 3, 1], [1, 5, 2]]), GY
    rates = np.array([[3, 0.5, 1], [0.5, 4, 1.5]])
    densities = {
        "poisson": [stats.poisson.logpmf(X, rate).sum(axis=1) for rate in rates],
        "multinomial": [stats.multinomial.logpmf(X, X.sum(1), rate / rate.sum()) for rate in rates],
    }
    for family, density in densities.items():
        for given in (X, sparse.coo_matrix(X)):
            fitted = bc.NaiveBayes(family, method="mle").fit(given, y)
            close(fitted.predict_proba(given), special.softmax(density, axis=0).T)
            close(fitted.score_samples(given), special.logsumexp(density, axis=0) - np.log(2))


@pytest.mark.parametrize("family", ["bernoulli", "multinomial", "poisson"])
def test_sparse_input_with_gaps_equals_dense(family):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 0, 0, 1, np.nan], (40, 6))
    y = np.arange(40) % 3
    expected = bc.NaiveBayes(family).fit(X, y).predict_proba(X)
    close(bc.NaiveBayes(family).fit(sparse.csc_array(X), y).predict_proba(X), expected)
    close(bc.NaiveBayes(family).fit(X, y).predict_proba(sparse.csc_array(X)), expected)


@pytest.mark.parametrize("family", ["bernoulli", "multinomial", "poisson"])
def test_sparse_input_too_large_to_be_dense(family):
    """As a dense array this would take 640 GB."""
    rows, y = 200_000, np.arange(200_000) % 2
    columns = np.column_stack([y, 2 + np.arange(rows)]).ravel()
    X = sparse.csr_array((np.ones(2 * rows), columns, 2 * np.arange(rows + 1)), (rows, 400_000))
    assert (bc.NaiveBayes(family).fit(X, y).predict(X) == y).all()


@every_model
@pytest.mark.parametrize(
    ("X", "y", "weights", "phrase"),
    [
        ([0, 2, 3, 5], GY, None, "reshape(-1, 1)"),
        (np.zeros((4, 1, 1)), GY, None, "shape (4, 1, 1)"),
        ([[0, 1], [2], [3, 1], [5, 1]], GY, None, "differ in length"),
        (np.zeros((0, 2)), [], None, "no rows"),
        (column(0, np.inf, 3, 5), GY, None, "'x0' (row 1) holds an infinity"),
        (pd.DataFrame({"t": pd.date_range("2020", periods=4)}), GY, None, "days since"),
        (pd.DataFrame({"n": ["0", "2", "oops", "5"]}), GY, None, "'oops' in row 2"),
        (pd.DataFrame({"n": ["0.5", "2", "3", "5"]}), GY, None, "stored as text"),
        (
            pd.DataFrame({"n": [*map(str, np.arange(13) + 0.5), "low", "n.d.", "<1"]}),
            np.arange(16) % 2,
            None,
            "'low' in row 13",
        ),
        (GX, GY[:3], None, "4 rows"),
        (GX, np.eye(4), None, "one value for each row"),
        (GX, ["a"] * 4, None, "only one class"),
        (GX, [0.5, 1, 0, 1], None, "fractional"),
        (GX, ["a", None, "b", "b"], None, "missing (empty or NaN) in row 1"),
        (GX, [0, np.nan, 1, 1], None, "missing"),
        (GX, ["a", "a", 1, 1], None, "all text"),
        (GX, GY, [1, -1, 1, 1], "negative"),
        (GX, GY, [1, np.nan, 1, 1], "row 1"),
        (GX, GY, [1, 1, 0, 0], "only one class"),
        (GX, GY, [1, 1e300, 1, 1], "above 1e+100 in row 1"),
    ],
)
def test_bad_data_is_refused(make, X, y, weights, phrase):
    with refused(phrase):
        make().fit(X, y, weights)


@pytest.mark.parametrize("make", [*GENERATIVE, bc.RobustDiscriminant])
def test_normal_classes_refuse_sparse_input(make):
    with refused("LogisticRegression", "sparse"):
        make().fit(sparse.csr_array(GX), GY)


@every_model
@pytest.mark.parametrize(
    ("X", "phrase"),
    [([[1, 2]], "expecting 1"), ([[-np.inf]], "infinity"), ([["tall"]], "'tall' in row 0")],
)
def test_bad_rows_are_refused_at_prediction(make, X, phrase):
    with refused(phrase):
        make().fit(GX, GY).predict(X)


@pytest.mark.parametrize(
    ("classifier", "phrase"),
    [
        (bc.QDA(method="MCMC"), "Did you mean 'mcmc'"),
        (bc.QDA(method="advi"), "'mle', 'map', 'laplace', 'exact', 'mcmc'"),
        (bc.LDA(engine="fast"), "'auto', 'pymc'"),
        (bc.LDA(prior="strong"), "'weak', 'flat'"),
        (bc.LDA(prior=bc.priors.Normal()), "NormalInverseWishart"),
        (bc.LogisticRegression(method="mle", prior=bc.priors.Normal()), "would ignore"),
        (bc.LogisticRegression(missing="drop"), "'impute'"),
        (bc.LDA(draws=0), "draws"),
        (bc.LDA(chains=1.5), "chains"),
        (bc.LDA(random_state=-1), "random_state"),
        (bc.NaiveBayes("gauss"), "Did you mean 'gaussian'"),
        (bc.NaiveBayes({"x1": "poisson"}), "which X lacks"),
        (bc.NaiveBayes(smoothing=-1), "smoothing"),
        (bc.NaiveBayes("bernoulli"), "besides 0 and 1"),
        (bc.NaiveBayes("multinomial"), "Use 'poisson'"),
        (bc.OneVsRest("logistic"), "cannot wrap"),
    ],
)
def test_bad_settings_are_refused(classifier, phrase):
    with refused(phrase):
        classifier.fit(GX, GY)


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_negative_counts_are_refused(family):
    X = np.array([[1, 2], [0, 1], [3, 0], [1, 1]])
    with refused("'x1' (rows 0, 1, 3)", "negative"):
        bc.NaiveBayes(family).fit(X * [1, -1], GY)
    with refused("negative"):
        bc.NaiveBayes(family).fit(X, GY).predict(sparse.csr_array(-X))


def test_a_bad_prior_is_refused():
    with refused("scale=0"):
        bc.priors.Normal(scale=0)


@every_model
def test_an_unfitted_model_says_so(make, tmp_path):
    for use in (
        lambda model: model.predict(GX),
        lambda model: model.decide(GX),
        lambda model: model.summary(),
        lambda model: model.params_,
        lambda model: model.idata_,
        lambda model: model.save(tmp_path / "model.nc"),
    ):
        with refused("not fitted", "fit(X, y)"):
            use(make())


@pytest.mark.parametrize("kind", SINGLE)
def test_the_prior_is_printed_with_the_scale_of_the_data(kind):
    fitted = kind().fit(pd.DataFrame({"dose": GX[:, 0] * 10}), GY)
    assert ("dose 18.03" if kind is bc.LogisticRegression else "dose 10") in fitted.prior_summary()
    close(kind(prior=fitted.prior_).fit(GX, GY).predict_proba(GX), fitted.predict_proba(GX * 10))
    assert "flat" in kind(method="mle").fit(LX, LY).prior_summary()


def levels(count):
    return pd.DataFrame({"code": pd.Categorical(np.arange(2 * count) // 2)}), np.arange(
        2 * count
    ) % 2


@pytest.mark.parametrize(
    ("classifier", "data", "phrase"),
    [
        (bc.LDA(), (np.zeros((2000, 1)), np.arange(2000)), "2,000 classes"),
        (bc.NaiveBayes(), levels(10_001), "10,001 levels"),
        (bc.LogisticRegression(method="mle"), levels(9_000), "8,999 dummy features"),
        (bc.LDA(), (np.arange(80_000.0).reshape(4, -1), GY), "20,000 features"),
        (bc.QDA(), (np.arange(80_000.0).reshape(20, -1), np.arange(20) % 10), "parameters"),
        (bc.QDA(method="mcmc", draws=10**9), (GX, GY), "fewer draws"),
        (bc.QDA(method="mcmc", chains=10**4, draws=1), (GX, GY), "fewer chains"),
    ],
)
def test_limits_are_refused_before_anything_large_is_allocated(classifier, data, phrase):
    tracemalloc.start()
    try:
        with refused(phrase, "the limit is"):
            classifier.fit(*data)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
