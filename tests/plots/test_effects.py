"""The effects that are drawn, read back from the artists and checked against predictions."""

from functools import cache

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection, QuadMesh
from matplotlib.text import Text
from scipy import sparse
from scipy.special import logit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import close, refused

import bayesclf as bc
from bayesclf import plots

ROWS = 500
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.uniform(20, 80, ROWS).round(),
        "pay": np.exp(RNG.normal(8, 1.5, ROWS)),
        "z": RNG.normal(size=ROWS),
        "plan": RNG.choice(["basic", "plus", "pro"], ROWS),
        "area": RNG.choice(["north", "south"], ROWS),
        "shop": RNG.choice([f"s{number}" for number in range(32)], ROWS),
    }
)
X.loc[X.plan == "pro", "area"] = "north"
SHOPS = dict(zip(sorted({*X.shop}), RNG.normal(size=32), strict=True))
SCORE = 2 * np.sin(X.age / 10) + np.log(X.pay) - 8 + (X.plan == "pro") * X.z + X.shop.map(SHOPS)
SCORE += RNG.logistic(size=ROWS)
Y = pd.Series(np.where(SCORE > 0, "yes", "no"))
GRADE = pd.cut(SCORE, [-np.inf, -1.5, 1, np.inf], labels=["low", "mid", "high"])
GAPPY = X.assign(pay=X.pay.mask((SCORE > 0) & (RNG.random(ROWS) < 0.2)))
FEW = X[["age", "z", "plan"]]
LAPLACE = {"method": "laplace", "draws": 500, "random_state": 0, "progress": False}
PAIRS = [("age", "z"), ("plan", "z"), ("plan", "area")]


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    plt.close("all")


@cache
def additive():
    return bc.AdditiveClassifier(interactions=0).fit(GAPPY, Y)


@cache
def with_pairs():
    return bc.AdditiveClassifier(interactions=PAIRS).fit(X.drop(columns="shop"), Y)


def rows(base=X, **cells):
    """Copies of one row, with these cells."""
    size = max(np.size(values) for values in cells.values())
    return base.dropna().iloc[[0] * size].reset_index(drop=True).assign(**cells)


def panel(classifier, term, *data, **options):
    (ax,) = plots.effects(classifier, *data, terms=term, **options).axes
    return ax


def curves(ax):
    return [line.get_xydata().T for line in ax.lines if len(line.get_xdata()) > 20]


def points(ax):
    """Of the first score, by their labels."""
    dots = [line for line in ax.lines if line.get_linestyle() == "None"]
    names = {tick.get_position()[0]: tick.get_text() for tick in ax.get_xticklabels()}
    return pd.Series({names[x]: value for line in dots for x, value in line.get_xydata()})


def shades(ax):
    (mesh,) = (own for own in ax.collections if isinstance(own, QuadMesh))
    return mesh.get_array().filled(np.nan)


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


def stated(ax, column):
    """The value at which a panel says that it holds a column."""
    return float(words(ax.figure).split(f"{column} = ")[1].split()[0])


def differ_by_a_constant(drawn, predicted):
    assert np.ptp(np.asarray(predicted)) > 0.01
    close(np.ptp(np.ravel(drawn) - np.ravel(predicted)), 0, 1e-8)


def test_a_curve_and_its_missing_cell_are_differences_of_the_log_odds():
    ax = panel(additive(), "pay")
    ((pay, effect),) = curves(ax)
    close(pay[[0, -1]], [GAPPY.pay.min(), GAPPY.pay.max()])
    drawn = [*effect, points(ax)["missing"]]
    differ_by_a_constant(drawn, additive().decision_function(rows(pay=[*pay, np.nan])))
    assert ax.get_ylabel() == "log-odds of yes"
    assert 'method="laplace" gives bands' in words(ax.figure)


def test_a_curve_is_centred_on_the_training_rows():
    ((age, effect),) = curves(panel(additive(), "age"))
    close(np.interp(X.age, age, effect).mean(), 0)


@pytest.mark.parametrize("values", [X.pay, -X.pay, X.pay.where(X.z > 0, 0), np.sinh(3 * X.z)])
def test_a_skewed_column_is_spread_along_its_axis_in_its_own_units(values):
    ax = panel(bc.AdditiveClassifier().fit(values.to_frame("v"), Y), "v")
    middle = np.quantile(values[values != 0], [0.1, 0.9])
    shares = (ax.transScale + ax.transLimits).transform(np.column_stack([middle, [0, 0]]))[:, 0]
    assert np.ptp(middle) / np.ptp(values) < 0.15
    assert np.ptp(shares) > 0.3
    assert "scale" in ax.get_xlabel()
    for tick in ax.get_xticklabels():
        text = tick.get_text().replace("\u2212", "-").replace("k", "e3").replace("M", "e6")
        assert float(text) == pytest.approx(tick.get_position()[0])


def test_many_levels_show_their_extremes():
    ax = panel(additive(), "shop")
    every = pd.Series(additive().decision_function(rows(shop=[*SHOPS])), SHOPS).sort_values()
    assert [*points(ax).index] == [*every.index[:7], *every.index[-7:]]
    differ_by_a_constant(points(ax), every[points(ax).index])
    assert "14 most extreme of 32" in words(ax.figure)


def test_terms_go_by_their_size_on_one_scale_and_a_loaded_model_draws_the_same(tmp_path):
    additive().save(tmp_path / "model.nc")
    figure = plots.effects(bc.load(tmp_path / "model.nc"), most=4)
    sizes = additive().params_["term_sd"].to_series().sort_values(ascending=False)
    assert [ax.get_title() for ax in figure.axes] == [*sizes.index[:4]]
    assert len({ax.get_ylim() for ax in figure.axes}) == 1
    assert "4 largest of 6 terms" in words(figure)
    (loaded,) = (ax for ax in figure.axes if ax.get_title() == "pay")
    close(curves(loaded), curves(panel(additive(), "pay")))
    figure.draw_without_rendering()
    assert (figure.get_tightbbox().min >= 0).all()
    assert (figure.get_tightbbox().max <= figure.get_size_inches()).all()


def test_the_first_of_two_classes_has_the_opposite_effect():
    ax = panel(additive(), "age", positive="no")
    close(curves(ax)[0][1], -curves(panel(additive(), "age"))[0][1])
    assert ax.get_ylabel() == "log-odds of no"


def test_a_band_holds_the_quantiles_of_the_draws():
    fitted = bc.LogisticRegression(**LAPLACE).fit(FEW, Y)
    ax = panel(fitted, "z", prob=0.8)
    ((z, mean),) = curves(ax)
    draws = fitted.idata_["posterior"]["coef"].sel(feature="z").to_numpy().ravel()
    effects = draws[:, None] * (z - X.z.mean())
    close(mean, effects.mean(axis=0))
    (band,) = (own for own in ax.collections if isinstance(own, PolyCollection))
    outline = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1]
    close([outline.min(), outline.max()], np.quantile(effects, [0.1, 0.9], axis=0))

    ax = panel(fitted, "plan", prob=0.8)
    coef = fitted.idata_["posterior"]["coef"].sel(feature=["plan=plus", "plan=pro"])
    levels = np.pad(coef.to_numpy().reshape(-1, 2), [(0, 0), (1, 0)])
    levels -= (levels @ X.plan.value_counts(normalize=True).sort_index().to_numpy())[:, None]
    (bars,) = (own for own in ax.collections if isinstance(own, LineCollection))
    close(np.array(bars.get_segments())[..., 1].T, np.quantile(levels, [0.1, 0.9], axis=0))


def double_differences(table):
    table = np.asarray(table)
    return table - table[:1] - table[:, :1] + table[0, 0]


def test_pairs_are_what_the_main_effects_leave():
    def predicted(shape, **cells):
        found = with_pairs().decision_function(rows(**cells)).reshape(shape)
        assert abs(double_differences(found)).max() > 1e-5
        return double_differences(found)

    drawn = shades(panel(with_pairs(), [("z", "age")]))
    age, z = np.meshgrid(*(np.linspace(X[c].min(), X[c].max(), len(drawn)) for c in ("age", "z")))
    close(double_differences(drawn), predicted(drawn.shape, age=age.ravel(), z=z.ravel()))

    plans = ["basic", "plus", "pro"]
    z, drawn = np.swapaxes(curves(panel(with_pairs(), "plan:z")), 0, 1)
    cells = {"z": z.ravel(), "plan": np.repeat(plans, z.shape[1])}
    close(double_differences(drawn), predicted(z.shape, **cells))

    drawn = shades(panel(with_pairs(), "plan:area"))
    cells = {"plan": plans * 2, "area": np.repeat(["north", "south"], 3)}
    close(double_differences(drawn), predicted((2, 3), **cells))


def test_rows_add_a_rug_and_hide_what_has_none():
    hidden = np.isnan(shades(panel(with_pairs(), "plan:area", X)))
    assert hidden.tolist() == [[False] * 3, [False, False, True]]
    hidden = np.isnan(shades(panel(with_pairs(), "age:z", X[X.age < 40])))
    assert hidden[:, 25:].all()
    assert not hidden[15:30, :12].any()
    bottom, top = panel(with_pairs(), "z", X[:50], Y[:50]).collections
    for rug, label in ((bottom, "no"), (top, "yes")):
        assert {ends[0, 0] for ends in rug.get_segments()} == {*X.z[:50][Y[:50] == label]}


def test_a_heat_map_is_dotted_where_its_interval_includes_zero():
    fitted = bc.LogisticRegression(formula="age * z", **LAPLACE).fit(X, Y)
    age, z = panel(fitted, "age:z").lines[0].get_data()
    held = {"age": stated(panel(fitted, "z"), "age"), "z": stated(panel(fitted, "age"), "z")}
    coef = fitted.idata_["posterior"]["coef"].to_numpy().reshape(-1, 3)
    features = [age - held["age"], z - held["z"], age * z - held["age"] * held["z"]]
    lower, upper = np.quantile(coef @ features, [0.05, 0.95], axis=0)
    assert 0 < len(age) < 22**2
    assert ((lower <= 0) & (upper >= 0)).all()


def test_dates_are_shown_as_dates_months_weekdays_and_hours():
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.linspace(0, 1400, ROWS) + X.z, "D")
    month, day = when.dt.month, when.dt.day_name().str[:3]
    y = (
        np.random.default_rng(1).logistic(size=ROWS)
        < 3 * month.isin([6, 7, 8]) + 3 * (day == "Wed") - 1.5
    )
    fitted = bc.AdditiveClassifier(interactions=0).fit(when.to_frame("when"), y)
    by_name = {ax.get_title(): ax for ax in plots.effects(fitted).axes}
    ticks = {
        name: {tick.get_text(): tick.get_position()[0] for tick in ax.get_xticklabels()}
        for name, ax in by_name.items()
    }
    assert ticks["when"]["2022"] == (pd.Timestamp("2022-01-01") - pd.Timestamp(0)).days
    assert ticks["hour(when)"]["12:00"] == 12
    assert points(by_name["weekday(when)"]).idxmax() == "Wed"
    ((days, effect),) = curves(by_name["season(when)"])
    assert abs(days[effect.argmax()] - ticks["season(when)"]["Jul"] - 15) < 35


def test_the_terms_of_one_column_share_a_panel():
    formula = "age + log(age) + s(age) + poly(pay, 2) + spline(z, 3)"
    fitted = bc.LogisticRegression(formula=formula, missing="indicator").fit(GAPPY, Y)
    by_name = {ax.get_title(): ax for ax in plots.effects(fitted).axes}
    assert by_name.keys() == {"age", "pay", "z"}
    for name, ax in by_name.items():
        ((x, effect),) = curves(ax)
        if name == "pay":
            x, effect = [*x, np.nan], [*effect, points(ax)["missing"]]
        differ_by_a_constant(effect, fitted.decision_function(rows(**{name: x})))
    assert panel(fitted, "s(age)").get_title() == panel(fitted, "log(age)").get_title() == "age"


def test_a_product_is_drawn_with_its_main_effects_at_the_values_that_it_states():
    fitted = bc.LogisticRegression(formula="z * plan + z * age + offset(log(age))").fit(X, Y)
    ax = panel(fitted, "z:plan")
    age = stated(ax, "age")
    z, drawn = np.swapaxes(curves(ax), 0, 1)
    plan = np.repeat([text.get_text() for text in ax.get_legend().get_texts()], z.shape[1])
    differ_by_a_constant(drawn, fitted.decision_function(rows(z=z.ravel(), plan=plan, age=age)))
    assert "offset is not shown" in words(ax.figure)

    ax = panel(fitted, "z")
    commonest = X.plan.mode()[0]
    assert f"plan = {commonest}, age = {age:g}" in words(ax.figure)
    ((z, drawn),) = curves(ax)
    differ_by_a_constant(drawn, fitted.decision_function(rows(z=z, plan=commonest, age=age)))


def test_a_constant_factor_keeps_its_value():
    fitted = bc.LogisticRegression(formula="z:five").fit(X.assign(five=5), Y)
    ((z, drawn),) = curves(panel(fitted, "z"))
    differ_by_a_constant(drawn, fitted.decision_function(rows(z=z, five=5)))


def test_a_cell_that_maximum_likelihood_cannot_estimate_is_blank():
    fitted = bc.LogisticRegression(formula="area * plan", method="mle").fit(X, Y)
    assert np.argwhere(np.isnan(shades(panel(fitted, "area:plan")))).tolist() == [[2, 1]]


def test_groups_have_points_and_their_slopes_have_lines():
    fitted = bc.MultilevelLogisticRegression(group="shop").fit(X[["z", "shop"]], Y)
    drawn = points(panel(fitted, "shop"))
    close(drawn, fitted.params_["group_effect"].sel(group=[*drawn.index]))

    fitted = bc.LogisticRegression(formula="(1 + z | plan:area)").fit(X, Y)
    ax = panel(fitted, "(z | plan:area)")
    for (z, effect), text in zip(curves(ax), ax.get_legend().get_texts(), strict=True):
        plan, area = text.get_text().split(":")
        predicted = fitted.decision_function(rows(z=z, plan=plan, area=area))
        close(effect, predicted - fitted.intercept_[0])


def test_each_of_three_classes_has_a_line_or_a_panel():
    fitted = bc.AdditiveClassifier(interactions=[("plan", "z")]).fit(FEW, GRADE)
    age, drawn = np.swapaxes(curves(panel(fitted, "age")), 0, 1)
    log_p = fitted.predict_log_proba(rows(FEW, age=age[0])).T
    for own, predicted in zip(drawn, log_p - log_p.mean(axis=0), strict=True):
        differ_by_a_constant(own, predicted)
    close(curves(panel(fitted, "age", positive="mid"))[0][1], drawn[2])
    titles = [ax.get_title() for ax in plots.effects(fitted, terms="plan:z").axes]
    assert titles == [f"plan:z, for {label}" for label in ("high", "low", "mid")]


def test_one_against_the_rest_shows_each_classifier_with_its_own_pairs():
    fitted = bc.OneVsRest(bc.AdditiveClassifier(interactions=1)).fit(FEW, GRADE)
    figure = plots.effects(fitted)
    pairs = {
        f"{':'.join(member.interactions_[0])}, for {label}"
        for label, member in zip(fitted.classes_, fitted.estimators_, strict=True)
    }
    assert {ax.get_title() for ax in figure.axes} == {*FEW, *pairs}

    fitted = bc.OneVsRest(bc.LogisticRegression(formula="s(age)")).fit(FEW, GRADE)
    for (age, effect), member in zip(curves(panel(fitted, "age")), fitted.estimators_, strict=True):
        differ_by_a_constant(effect, member.decision_function(rows(FEW, age=age)))


@pytest.mark.parametrize("y", [GRADE, pd.Categorical(Y, ["yes", "no"], ordered=True)])
def test_an_ordinal_model_has_one_predictor_towards_the_highest_class(y):
    fitted, highest = bc.OrdinalRegression(formula="s(age) + z").fit(X, y), y.dtype.categories[-1]
    ax = panel(fitted, "age", X, y)
    ((age, effect),) = curves(ax)
    p = fitted.predict_proba(rows(age=age))[:, [*fitted.classes_].index(highest)]
    differ_by_a_constant(effect, logit(p))
    assert ax.get_ylabel().endswith(highest)
    assert highest in plots.forest(fitted).get_xlabel()
    with refused("one predictor"):
        plots.effects(fitted, positive=highest)
    with refused("cutpoint"):
        plots.weight_geometry(fitted)


def test_sparse_columns_a_pipeline_and_a_column_that_is_only_missing_or_not():
    uses = np.random.default_rng(2).poisson(0.3 + (Y == "yes"))
    counts = sparse.csr_array(np.column_stack([uses, X.z > 1]) * 1.0)
    fitted = bc.LogisticRegression().fit(counts, Y)
    for given in ((), (counts,)):
        ((x, effect),) = curves(panel(fitted, "x0", *given))
        close(np.diff(effect) / np.diff(x), fitted.coef_[0, 0])
        assert x[0] == 0
    rare = np.where(X.index < 10, 1.0 + X.index, 0)[:, None]
    ax = panel(bc.LogisticRegression().fit(rare, X.index % 60 < 8), "x0", rare)
    assert curves(ax)[0][1].max() > 2
    assert curves(ax)[0][1].max() < ax.get_ylim()[1]

    steps = make_pipeline(StandardScaler(), bc.LogisticRegression()).fit(X[["age"]], Y)
    ((x, _),) = curves(panel(steps, "x0", X[["age"]], Y))
    close(x[0], (X.age.min() - X.age.mean()) / X.age.std(ddof=0))

    flag = GAPPY[["pay"]] * 0 + 7
    fitted = bc.AdditiveClassifier().fit(flag.assign(z=X.z), Y)
    cells = pd.DataFrame({"pay": [7, np.nan], "z": 0})
    differ_by_a_constant(points(panel(fitted, "pay")), fitted.decision_function(cells))


def test_it_draws_on_the_axes_given_and_reads_no_name_as_mathematics():
    odd = FEW.rename(columns={"z": r"$\z$"}).assign(plan=X.plan.replace("pro", "_$5_^ or $6"))
    fitted = bc.LogisticRegression(formula=r"`$\z$` * plan").fit(odd, GRADE.astype(str) + "$_$")
    figure, axes = plt.subplots(2, 3)
    settings, figures = dict(mpl.rcParams), plt.get_fignums()
    assert plots.effects(fitted, odd, ax=axes.ravel()[:5]) is figure
    figure.draw_without_rendering()
    assert r"_\$5_^ or \$6" in words(figure)
    assert (dict(mpl.rcParams), plt.get_fignums()) == (settings, figures)


def test_what_cannot_be_drawn_is_refused_before_there_is_a_figure():
    with refused("LDA has no terms", "plots.posteriors"):
        plots.effects(bc.OneVsRest(bc.LDA()).fit(X[["z"]], Y))
    with refused("not fitted"):
        plots.effects(bc.AdditiveClassifier())
    with refused("no term 'aeg'", "Did you mean 'age'?"):
        plots.effects(additive(), terms=["pay", "aeg"])
    with refused("lacks column 'pay'"):
        plots.effects(additive(), X.drop(columns="pay"))
    with refused("Give X too"):
        plots.effects(additive(), y=Y)
    with refused("No column has a term"):
        plots.effects(bc.LogisticRegression(formula="1").fit(X, Y))
    with refused("each panel, of which there are 6"):
        plots.effects(additive(), ax="left")
    assert not plt.get_fignums()


def test_other_plots_and_the_card_do_not_pass_off_a_curve_as_a_line():
    ax = plots.forest(additive())
    sizes = additive().params_["term_sd"].to_series().sort_values(ascending=False)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [*sizes.index]
    close(ax.lines[0].get_xdata(), sizes)
    card = additive()._repr_html_()
    assert "plots.effects" in card
    assert "shop_effect" not in card

    fitted = bc.LogisticRegression(formula="z + log(pay) + s(age)").fit(X, Y)
    assert "not shown: s(age)" in words(plots.forest(fitted).figure)
    with refused("'log(pay)'", "scale_by"):
        plots.forest(fitted, scale_by=X)
    with refused("'log(pay)', 's(age)'", "plots.effects"):
        plots.weight_geometry(fitted)
    # A margin around the rows would reach pay below zero, which has no logarithm.
    close(plots.regions(fitted, X, Y, ["pay", "z"]).get_xlim(), [X.pay.min(), X.pay.max()])

    ax = plots.weight_geometry(bc.LogisticRegression(formula="z + age").fit(X, Y), X, Y)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z", "age")


def test_the_report_shows_effects_and_keeps_dates_and_the_order_of_the_classes():
    table = FEW.assign(when=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.age, "D"), grade=GRADE)
    models = {"curved": bc.OrdinalRegression(formula="s(age) + plan"), "lda": bc.LDA()}
    with pytest.warns(bc.BayesclfWarning, match="lda could not be fitted"):
        page = bc.report(table[:400], "grade", test=table[400:], models=models, progress=False).html
    assert "curved: the effect of “age”" in page
    assert "favours the higher classes, up to “high”" in page
    assert "term_sd[s(age)]" in page
    assert "1 date" in page
    for fault in ("could not be drawn", "could not be worked out", "one standard deviation"):
        assert fault not in page
