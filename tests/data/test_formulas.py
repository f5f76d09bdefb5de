"""Formulas: their grammar, their terms, and what they refuse."""

import pickle
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from sklearn.feature_selection import RFE
from support import close, refused

import bayesclf as bc
from bayesclf._data import sample
from bayesclf._data.formula import design
from bayesclf._estimators.access import fit_of

ROWS = 300


def _simulated():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": rng.normal(5, 2, ROWS),
            "z": rng.gamma(3, 1, ROWS),
            "w": rng.normal(size=ROWS),
            "a": rng.choice(["p", "q", "r"], ROWS),
            "b": rng.choice(["u", "v"], ROWS),
            "g": rng.integers(0, 6, ROWS),
        }
    )
    log_odds = 0.3 * (X["x"] - 5) + X["w"] * (X["a"] == "p") + 0.5 * np.sin(X["g"])
    return X, pd.Series(rng.random(ROWS) < special.expit(log_odds), name="sick")


X, Y = _simulated()
THREE = np.digitize(X["w"] + np.random.default_rng(1).logistic(size=ROWS), [-1, 1])
GAPPY = X.assign(
    x=X["x"].mask(X.index % 7 == 0),
    z=X["z"].mask(X.index % 7 == 0),
    a=X["a"].mask(X.index % 11 == 0),
)


def fit(formula, table=X, y=Y, weights=None, **settings):
    return bc.LogisticRegression(formula=formula, **settings).fit(table, y, weights)


def features(fitted):
    return fit_of(fitted).design.features


def labels(fitted):
    return [term.label for term in fit_of(fitted).design.terms]


def by_hand(names, table):
    """The features that these names describe."""

    def factor(name):
        if name.startswith("log("):
            return np.log(table[name[4:-1]])
        column, _, level = name.partition("=")
        return table[column].astype(str) == level if level else table[column]

    return np.array([np.prod([*map(factor, name.split(":"))], axis=0) for name in names]).T


def in_parts(table, y=Y):
    return dd.from_pandas(table, npartitions=2), dd.from_pandas(y, npartitions=2)


@pytest.fixture(autouse=True)
def without_threads():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("w + b + x", "w b=v x"),
        ("b + a", "b=v a=q a=r"),
        ("~ x*w + z", "x w x:w z"),
        ("sick ~ 1 + x +\n w:x + x:w + x", "x w:x"),
        ("x*w - w", "x x:w"),
        ("(x + z + w)^2 - z:w", "x z w x:z x:w"),
        ("(x + z)**2", "x z x:z"),
        ("(x + z):w", "x:w z:w"),
        ("a*b", "a=q a=r b=v a=q:b=v a=r:b=v"),
        ("b/a", "b=v b=u:a=q b=v:a=q b=u:a=r b=v:a=r"),
        ("b:x", "b=u:x b=v:x"),
        ("x + b:x", "x b=v:x"),
        ("x:z + x:b", "x:z x:b=u x:b=v"),
        (".-(a + g)", "x z w b=v"),
        (". - a - g + log(z)", "x z w b=v log(z)"),
        (". - a + s(x) + offset(w) + (1 | g)", "z b=v"),
        ("C(g) + C(b) + b", "g=1 g=2 g=3 g=4 g=5 b=v"),
        ("1", ""),
    ],
)
def test_a_formula_gives_these_features_in_its_own_order(formula, expected):
    assert features(fit(formula)) == expected.split()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("s(x) + s(z, x) + s(x, z) + s(a)", ["s(x)", "s(z)", "s(z, x)", "s(a)"]),
        ("(1 | a/g) + (1 | C(a))", ["(1 | a)", "(1 | a:g)"]),
        ("(x | g) + (1 + x | g) + (0 + b | a)", ["(1 + x | g)", "(0 + b | a)"]),
        ("(x - 1 | g) + offset(log(z))", ["(0 + x | g)", "offset(log(z))"]),
        ("b*spline(x, df=2)", ["b", "spline(x, 2)", "b:spline(x, 2)"]),
    ],
)
def test_each_term_comes_once_under_its_label(formula, expected):
    assert labels(fit(formula)) == expected


def test_any_name_can_be_written():
    table = X[["x", "z", "w", "g"]].set_axis(["crl.tot", "größe (m) + 1", "class", "1"], axis=1)
    fitted = fit(
        "crl.tot:`1` + log(`größe (m) + 1`) + poly(class, degree=1):poly(crl.tot,1)", table
    )
    expected = fit("x:g + log(z) + poly(w, 1):poly(x, 1)")
    close(fitted.predict_proba(table), expected.predict_proba(X), 0)
    array = X[["x", "z"]].to_numpy()
    close(fit("x1 * x0", array).predict_proba(array), fit("z * x").predict_proba(X), 0)


def test_a_sum_may_be_longer_than_pythons_recursion():
    assert features(fit(" + ".join(["x"] * 1500))) == ["x"]


@pytest.mark.parametrize(
    ("formula", "place", "phrase"),
    [
        ("x + ww", "ww", "column 'ww', which X lacks. Did you mean 'w'?"),
        ("x + log(`z z`)", "`z z`", "which X lacks"),
        (". - nothing", "nothing", "Use one of 'x'"),
        ("x + lg(z)", "lg", "no function 'lg'"),
        ("ns(x, 3)", "ns", "Did you mean 'spline'?"),
        ("np.log(z)", "np.log", "Did you mean 'log'?"),
        ("I(x^2)", "I", "compute a column of X first"),
        ("__import__('os')", "__import__", "never run as Python"),
        ("log(open('f'))", "'", "never run as Python"),
        ("log(print(z))", "print", "no function 'print'"),
        ("log(z + 1)", "z + 1", "never run as Python"),
        ("x + {z}", "{z}", "never run as Python"),
        ("x[0]", "x[0]", "never run as Python"),
        ("x > 1", ">", "no operator '>'"),
        ("x %in% a", "%in%", "no operator"),
        ("x + 'z'", "'z'", "back quotes"),
        ("2*x", "2", "only numbers are 1 and 0"),
        ("x - 1", "1", "removes the intercept"),
        ("0 + x", "0", "removes the intercept"),
        ("~ -1 + x", "1", "removes the intercept"),
        ("x^2", "x", "write poly(x, 2)"),
        ("(x + z)^w", "w", "whole number"),
        ("x +", "+", "lacks a term or an operator"),
        ("x z", "x z", "lacks a term or an operator"),
        ("(x + z", "(", "never closes"),
        ("x + z)", ")", "never opened"),
        ("(x + z]", "]", "round brackets"),
        ("x + log(z", "log(z", "unmatched bracket"),
        ("log(z w)", "log(z w)", "cannot be read"),
        ("log(z, 2)", "log(z, 2)", "Write log(x)"),
        ("poly(x)", "poly(x)", "Write poly(x, 2)"),
        ("poly(x, 2, raw=TRUE)", "poly(x, 2, raw=TRUE)", "wrong arguments"),
        ("poly(x, 2.5)", "2.5", "whole number from 1"),
        ("poly(g, 6)", "poly(g, 6)", "Lower the degree"),
        ("spline(x, knots=[3, 1])", "[3, 1]", "rising numbers"),
        ("spline(x, knots=[1, z])", "[1, z]", "rising numbers"),
        ("spline(x, knots=[50, 60, 70])", "spline(x, knots=[50, 60, 70])", "fewer knots"),
        ("s(x, k=5)", "s(x, k=5)", "Write s(x) or s(x, z)"),
        ("s(x, x)", "s(x, x)", "two different columns"),
        ("log(s(x))", "s(x)", "inside another function"),
        ("log(C(g))", "C(g)", "needs a number"),
        ("a:s(x)", "s(x)", "can only be added"),
        ("log(a)", "log(a)", "holds categories"),
        ("offset(a)", "a", "holds categories"),
        ("x + 1 | g", "|", "needs brackets"),
        ("(x || g)", "||", "(0 + x | g)"),
        ("(0 | g)", "0", "neither an intercept nor a slope"),
        ("(1 | log(z))", "log(z)", "names of columns"),
        ("g + C(g)", "g", "both as a number and as categories"),
        ("(1 | g) + x:g", "g", "both as a number and as categories"),
        ("log(sick) ~ x", "log(sick)", "only the target's name"),
        ("sick ~ x ~ z", "~", "at most one ~"),
        ("w ~ x + w", "w", "uses its target"),
        ("w ~ x", "w", "but y is 'sick'"),
    ],
)
def test_an_error_underlines_its_place(formula, place, phrase):
    with pytest.raises(bc.BayesclfError) as caught:
        fit(formula)
    message, shown, marks = str(caught.value).split("\n")
    assert phrase in message
    assert shown.strip() == formula
    assert shown[marks.index("^") : len(marks)] == place


def test_what_is_no_formula_is_refused():
    with refused("formula is empty"):
        fit(" ")
    with refused("Give text"):
        fit(["x", "z"])
    with refused("Two features would both be called 'x:w'"):
        fit("x:w + `x:w`", X.rename(columns={"z": "x:w"}))


def test_the_dot_never_takes_in_the_target_in_silence():
    whole = X.assign(sick=Y)
    assert features(fit("sick ~ .", whole)) == features(fit("."))
    with pytest.warns(bc.BayesclfWarning, match="'sick', which has the name of y"):
        fit(".", whole)
    with pytest.warns(bc.BayesclfWarning, match="'state', which has one value for each class"):
        fit("y ~ .", X.assign(state=Y.map({True: "ill", False: "well"})), Y.to_numpy())


def test_columns_outside_the_formula_play_no_part():
    others = {"id": [f"row {n}" for n in range(ROWS)], "day": pd.Timestamp(0), "far": np.inf}
    table = X.assign(**others, gaps=GAPPY["x"], number=range(ROWS))
    fitted = fit("x * b", table)
    close(fitted.predict_proba(X[["b", "x"]]), fit("x * b").predict_proba(X), 0)
    with pytest.warns(bc.BayesclfWarning, match="identifier"), refused("write C(x)"):
        fit("x + id", table)


@pytest.mark.parametrize("settings", [{}, {"method": "mle"}, {"prior": "auto"}])
def test_plain_columns_are_the_model_without_a_formula(settings):
    table = X.assign(many=[f"level {n % 12}" for n in range(ROWS)])
    ours, plain = fit("many + .", table, THREE, **settings), fit(None, table, THREE, **settings)
    close(ours.predict_proba(table), plain.predict_proba(table), 1e-7)
    close(ours.params_["coef"].sel(feature=features(plain)), plain.coef_, 1e-6)


@pytest.mark.parametrize("method", ["map", "mle"])
@pytest.mark.parametrize(
    "formula",
    [
        "x*z*w",
        "a*b*x",
        "a/x + w:z",
        "a:b + b:a:x",
        "a + b:x:a + x",
        "x:w + z:w + x:z:w",
        "C(g)*log(z)",
        "x*one + same*w",
        "one + one:x + same:w",
    ],
)
def test_the_coefficients_times_the_named_features_are_the_log_odds(formula, method):
    table = X.assign(one=3.0, same="s")[(X["a"] != "p") | (X["b"] != "v")]
    fitted = fit(formula, table, Y[table.index], method=method)
    matrix = by_hand(features(fitted), table)
    close(matrix @ fitted.coef_[0] + fitted.intercept_, fitted.decision_function(table))
    if method == "mle":
        # The score equations of every feature hold, even of those that were left out.
        close((Y[table.index] - fitted.predict_proba(table)[:, 1]) @ matrix, 0, 1e-5)


def test_a_product_of_categories_without_margins_fits_each_cell():
    shares = Y.groupby([X["a"], X["b"]]).transform("mean")
    close(fit("a:b", method="mle").predict_proba(X)[:, 1], shares, 1e-8)


@pytest.mark.parametrize(
    ("formula", "origin"),
    [
        ("x*a*b + x*w", 2000),
        ("a/x", 2000),
        ("b*poly(x, 3)", 1e6),
        ("b*spline(x, 3) + w", 1e6),
        ("a:x + a:b + x:w", 0),
    ],
)
def test_the_default_prior_depends_on_no_unit_origin_or_name(formula, origin):
    table = X[(X["a"] != "p") | (X["b"] != "v")]

    def changed(rows):
        names = {"p": "z", "q": "a", "r": "b", "u": "y", "v": "x"}
        x, w = (origin - rows["x"]) * 1e170, rows["w"] * 1e-90
        return rows.assign(x=x, w=w, a=rows["a"].map(names), b=rows["b"].map(names))

    before, after = (fit(formula, rows, Y[table.index]) for rows in (table, changed(table)))
    close(after.predict_proba(changed(X)), before.predict_proba(X), 1e-7)


@pytest.mark.filterwarnings("ignore:Weights count as repeated rows")
def test_weights_are_repeated_rows():
    formula = "b*poly(x, 2) + spline(z, 3) + s(w) + (1 + w | g)"
    weights = np.random.default_rng(0).integers(0, 4, ROWS)
    copies = X.index.repeat(weights)
    weighted, repeated = fit(formula, weights=weights), fit(formula, X.loc[copies], Y[copies])
    close(weighted.predict_proba(X), repeated.predict_proba(X), 1e-7)
    close(weighted.coef_, repeated.coef_, 1e-6)


def test_knots_that_coincide_are_one():
    table = X.assign(x=np.where(X["x"] < 5.5, 0, X["x"]))
    assert features(fit("spline(x, 4)", table, method="mle")) == [
        "spline(x, 4)[1]",
        "spline(x, 4)[2]",
    ]


def test_a_curve_through_a_constant_is_nothing():
    table = X.assign(one=3.0)
    fitted = fit("x + poly(one, 2) + spline(one, 3) + s(one)", table)
    close(fitted.predict_proba(table), fit("x").predict_proba(X))


def test_s_of_text_pools_its_levels():
    table = X.assign(many=[f"level {n % 40}" for n in range(ROWS)])
    fitted = fit("s(many)", table)
    assert [term.kind for term in fit_of(fitted).design.terms] == ["pooled_levels"]
    raw = Y.groupby(table["many"]).transform("mean")
    assert fitted.predict_proba(table)[:, 1].std() < raw.std() / 2


def test_a_slope_without_an_intercept_is_nothing_at_zero():
    at_zero = pd.DataFrame({"w": 0.0, "a": ["p", "q", "r"]})
    fitted = fit("(0 + w | a)")
    close(fitted.decision_function(at_zero), fitted.intercept_[0])
    slopes = fitted.decision_function(at_zero.assign(w=1.0)) - fitted.intercept_
    close(slopes, fitted.params_["a_effect"].squeeze())
    assert slopes[0] > 0.4


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("log(z)", 0.0),
        ("x:sqrt(z)", -1.0),
        ("s(log1p(z))", -1.0),
        ("offset(log(z))", -2.0),
        ("(log(z) | g)", 0.0),
        ("poly(sqrt(log(z)), 2)", 0.5),
    ],
)
def test_an_impossible_value_is_refused_with_its_column_and_row(formula, value):
    good = X.assign(z=X["z"] + 1)
    bad = good.assign(z=good["z"].mask(X.index == 207, value))
    fitted = fit(formula, good)
    for call in (lambda: fit(formula, bad), lambda: fitted.predict_proba(bad)):
        with refused("Column 'z'", "207", "undefined"):
            call()


def test_an_impossible_value_is_refused_on_dask():
    bad = in_parts(X.assign(z=X["z"].mask(X.index == 207, 0.0)))
    with refused("Column 'z'", "207", "log needs numbers above 0"):
        fit("log(z)", *bad)
    with refused("Column 'z'", "207"):
        fit("log(z)").predict_proba(bad[0]).compute()
    with refused("both as a number and as categories"):
        fit("g + (1 | g)", *bad)


@pytest.mark.parametrize("wrap", [lambda own: own, bc.OneVsRest])
def test_an_offset_needs_two_classes_or_an_order(wrap):
    with refused("offset adds to the log-odds of two classes", "OrdinalRegression"):
        wrap(bc.LogisticRegression(formula="x + offset(w)")).fit(X, THREE)


@pytest.mark.parametrize("formula", ["w:x", "s(x)", "offset(x)", "(x | g)"])
def test_missing_cells_are_refused_unless_they_are_imputed(formula):
    fitted = fit(formula)
    for call in (lambda: fit(formula, GAPPY), lambda: fitted.predict(GAPPY)):
        with refused("Column 'x'", "missing value"):
            call()


def test_a_missing_group_is_refused_unless_it_is_imputed():
    with refused("Column 'a'", "names no group"):
        fit("(1 | a)", GAPPY)
    fitted = fit("(1 | a)", GAPPY, missing="indicator")
    assert [*fitted.params_["a_level"].values] == ["(missing)", "p", "q", "r"]


def test_a_missing_factor_is_its_mean():
    filled, formula = GAPPY.fillna({"x": GAPPY["x"].mean()}), "x*w*b + offset(x)"
    imputed = fit(formula, GAPPY, method="mle", missing="impute")
    close(imputed.predict_proba(GAPPY), fit(formula, filled, method="mle").predict_proba(filled))


@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.OrdinalRegression])
@pytest.mark.parametrize("formula", [None, "x + w"])
def test_an_indicator_is_a_column_of_zeros_and_ones(make, formula):
    table = GAPPY[["x", "w"]]
    coded = table.assign(gap=table["x"].isna())
    ours = make(formula=formula, missing="indicator").fit(table, THREE)
    theirs = make(missing="impute").fit(coded, THREE)
    assert features(ours) == ["x", "w", "missing(x)"]
    close(ours.coef_, theirs.coef_, 1e-8)
    close(ours.predict_proba(table), theirs.predict_proba(coded), 1e-8)


def test_a_column_has_one_indicator():
    fitted = fit("s(x) + x:w + log(z) + z + b", GAPPY, missing="indicator")
    assert [name for name in features(fitted) if "missing" in name] == ["missing(z)"]
    assert "missing" in fit_of(fitted).design.random_effects[0].scale_kinds


@pytest.mark.parametrize("formula", [None, "x + z"])
def test_columns_that_are_missing_together_share_an_indicator_without_a_prior(formula):
    table, is_missing = GAPPY[["x", "z"]], GAPPY["x"].isna()
    fitted = fit(formula, table, method="mle", missing="indicator")
    assert [name for name in fitted.summary().index if "missing" in name] == ["coef[missing(x)]"]
    close(fitted.predict_proba(table)[is_missing, 1], Y[is_missing].mean(), 1e-8)
    with refused("separation", "missing(x)"):
        fit(formula, table, Y | is_missing, method="mle", missing="indicator")


@pytest.mark.parametrize(
    ("formula", "method"),
    [("x*a + C(g):b + spline(z, 3) + offset(w)", "mle"), ("s(x) + log(z) + (w | g)", "map")],
)
def test_dask_gives_the_answer_in_memory(formula, method):
    # Sorted, so that neither part has every level
    table = GAPPY.assign(sick=Y, unused=np.inf).sort_values("g", ignore_index=True)
    y, settings = table.pop("sick"), {"method": method, "missing": "indicator"}
    ours, theirs = fit(formula, *in_parts(table, y), **settings), fit(formula, table, y, **settings)
    close(ours.predict_proba(table), theirs.predict_proba(table), 1e-8)
    close(ours.coef_, theirs.coef_, 1e-7)


def test_a_level_that_the_sample_lacks_has_its_own_coefficients(monkeypatch):
    table = X.assign(a=X["a"].mask(X.index < 8, "rare"), g=X["g"].mask(X.index < 8, 9))
    formula = "a*w + spline(x, 1) + (1 + a | g)"
    whole, taken = fit(formula, table), []

    def small(training):
        taken.append(sample.sample_of(training, 12))
        return taken[-1]

    monkeypatch.setattr(design, "sample_of", small)
    sampled = fit("a*w + poly(x, 1)", table, method="mle")
    assert not (taken[0].table[:, 3] == 3).any()
    close(sampled.predict_proba(table), fit("a*w + x", table, method="mle").predict_proba(table))
    close(fit(formula, table).predict_proba(table), whole.predict_proba(table), 0.05)


def test_a_named_prior_is_on_the_users_coefficients():
    prior = bc.priors.Normal(coef={"x": (0.5, 1e-5), "x:b=v": (-0.2, 1e-5), "log(z)": (1, 1e-5)})
    fitted = fit("x*b + log(z)", prior=prior)
    close(fitted.params_["coef"].sel(feature=[*prior.coef]), [0.5, -0.2, 1], 1e-5)
    with refused("'z', which is no feature"):
        fit("log(z)", prior=bc.priors.Normal(coef={"z": (0, 1)}))


def test_a_boundary_is_given_only_if_it_is_straight():
    fitted = fit("w + b + x")
    close(fitted.boundary().linear[["w", "b=v", "x"]], fitted.coef_[0])
    for term in ("x:w", "log(z)", "s(x)", "offset(x)"):
        with refused(f"cannot describe the term '{term}'"):
            fit(f"w + {term}").boundary()


def test_selection_needs_a_coefficient_for_each_column():
    def selected(table, **settings):
        return [
            *RFE(bc.LogisticRegression(**settings), n_features_to_select=1).fit(table, Y).ranking_
        ]

    numbers = X[["x", "z", "w"]].to_numpy()
    assert selected(numbers, formula=".") == selected(numbers)
    with refused("which a formula does not give"):
        selected(numbers, formula="x2 + x1 + x0")
    with refused('missing="impute"'):
        selected(GAPPY[["x", "w"]], missing="indicator")


def test_sparse_input_is_refused():
    numbers = X[["x", "z"]].to_numpy()
    with refused("need a dense table"):
        fit("x0", sparse.csr_array(numbers))
    for formula in ("x0", "s(x0)", "offset(x0)"):
        with refused("X.toarray()"):
            fit(formula, numbers).predict(sparse.csr_array(numbers))
    with refused("need a dense table"):
        fit(None, sparse.csr_array(GAPPY[["x", "z"]].to_numpy()), missing="indicator")


def test_a_fit_is_copied_and_saved_and_predicts_without_the_parser(tmp_path, monkeypatch):
    formula = "w + b*poly(x, 2) + a:b + spline(log(z), 2) + s(w) + offset(w) + (0 + w | g)"
    fitted = bc.OrdinalRegression(formula=formula, missing="indicator").fit(GAPPY, THREE)
    fitted.save(tmp_path / "model.nc")
    refitted = clone(fitted).fit(GAPPY, THREE)
    monkeypatch.setitem(sys.modules, "bayesclf._data.formula.parser", None)
    for other in (bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fitted)), refitted):
        assert other.formula == formula
        assert other.params_.equals(fitted.params_)
        close(other.predict_proba(GAPPY), fitted.predict_proba(GAPPY), 0)


def test_one_vs_rest_and_compare_take_a_formula():
    model = bc.LogisticRegression(formula="w*a + log(z)")
    each = [clone(model).fit(X, k == THREE).predict_proba(X)[:, 1] for k in range(3)]
    close(bc.OneVsRest(model).fit(X, THREE).raw_scores(X), np.transpose(each))
    models = {"true": bc.LogisticRegression(formula="x + w*a"), "other": model}
    assert bc.compare(models, X, Y, folds=3)["log_loss"].idxmin() == "true"


def test_pymc_finds_the_same_mode_and_coefficients():
    formula = "x*b + poly(z, 2) + offset(w)"
    close(fit(formula, engine="pymc").coef_, fit(formula).coef_, 1e-5)
