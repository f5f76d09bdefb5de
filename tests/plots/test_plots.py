"""What the plots draw, read back from their artists."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.text import Text
from scipy import stats
from sklearn.isotonic import IsotonicRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support import ALL, LX, LY, blobs, close, mixed, refused, table, tolerant

import bayesclf as bc
from bayesclf import plots, theory

# Two dollar signs would start mathematics, and a first underscore hides a legend's entry.
GLU, BMI, NO, YES = r"$\glu$ mg/dl", "_bmi", "_no", "$5_^ or $6"
X, y = table("pima_train")
X, y = X.rename(columns={"glu": GLU, "bmi": BMI}), y.map({"No": NO, "Yes": YES})
TWO = [GLU, BMI]
LOSS = bc.LossMatrix([[0, 5], [1, 0], [0.4, 0.4]], ["clear", "treat", "refer"], [NO, YES])
LDA = bc.LDA(method="exact", random_state=0).fit(X, y)
Z = (X[[GLU]] - 120) / 30

PLOTS = {
    "calibration": lambda ax: plots.calibration(LDA, X, y, ax=ax),
    "comparison": lambda ax: plots.comparison(bc.compare({YES: LDA, NO: bc.LDA()}, X, y), ax=ax),
    "cost_curve": lambda ax: plots.cost_curve(LDA, X, y, loss=LOSS, ax=ax),
    "decision_curve": lambda ax: plots.decision_curve(LDA, X, y, threshold=0.2, ax=ax),
    "gains": lambda ax: plots.gains(LDA, X, y, ax=ax),
    "roc": lambda ax: plots.roc(LDA, X, y, ax=ax),
    "densities": lambda ax: plots.densities(LDA, X, y, ax=ax),
    "forest": lambda ax: plots.forest(LDA, ax=ax),
    "intervals": lambda ax: plots.intervals(LDA, X[:9], y[:9], ax=ax),
    "loss_surface": lambda ax: plots.loss_surface(Z, y, theory.gradient_descent(Z, y), ax=ax),
    "margin_losses": lambda ax: plots.margin_losses(ax=ax),
    "novelty": lambda ax: plots.novelty(LDA, X.set_axis([f"$_{j}_$" for j in X.index]), ax=ax),
    "posteriors": lambda ax: plots.posteriors(LDA, X, y, loss=LOSS, ax=ax),
    "prior_predictive": lambda ax: plots.prior_predictive(LDA, X[:30], y[:30], ax=ax),
    "regions": lambda ax: plots.regions(LDA, X, y, TWO, loss=LOSS, draws=3, ax=ax),
    "reject_curve": lambda ax: plots.reject_curve(LDA, X, y, ax=ax),
    "weight_geometry": lambda ax: plots.weight_geometry([-8, 0.04, 0.1], X[TWO], y, ax=ax),
}


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    plt.close("all")


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text().replace(r"\$", "$") for text in figure.findobj(Text)]


def line(ax, label):
    legend = ax.get_legend()
    at = [text.get_text().replace(r"\$", "$") for text in legend.get_texts()].index(label)
    colour = legend.legend_handles[at].get_color()
    return next(own for own in ax.lines if own.get_color() == colour).get_xydata()


def boundaries(ax, width):
    lines = (c for c in ax.collections if isinstance(c, ContourSet) and not c.filled)
    return [c.get_paths()[0].vertices for c in lines if c.get_linewidth()[0] == width]


def test_every_plot_is_tried():
    assert {*PLOTS, "diagnostics", "densities_and_posteriors", "effects"} == {*plots.__all__}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_on_the_axes_given_and_touches_nothing_else(name):
    _, (ax, current) = plt.subplots(1, 2)
    settings, figures, seed = dict(mpl.rcParams), plt.get_fignums(), np.random.get_state()[1].copy()  # noqa: NPY002
    size = ax.figure.get_size_inches()
    assert PLOTS[name](ax) is ax
    assert ax.has_data()
    assert any(texts(ax.figure))
    assert (plt.gca(), plt.get_fignums(), dict(mpl.rcParams)) == (current, figures, settings)
    assert (np.random.get_state()[1] == seed).all()  # noqa: NPY002
    close(ax.figure.get_size_inches(), size)


@pytest.mark.parametrize("name", PLOTS)
def test_a_new_figure_holds_all_of_its_plot(name):
    figure = PLOTS[name](None).figure
    figure.draw_without_rendering()
    used = figure.get_tightbbox()
    assert min(used.min) >= -0.01
    assert (used.max <= figure.get_size_inches() + 0.01).all()


def test_the_users_names_stay_text():
    shown = texts(PLOTS["regions"](None).figure)
    assert {GLU, BMI, NO, YES, "clear", "treat", "refer"} <= {*shown}


def test_densities_and_posteriors_are_those_of_the_marginal_model():
    left, right = plots.densities_and_posteriors(bc.QDA(method="mle").fit(X, y), X, y, GLU)
    x, height = line(left, YES).T
    no, yes = (
        stats.norm.pdf(x, own.mean(), own.std(ddof=0)) for _, own in X[GLU].groupby(y == YES)
    )
    close(height, yes)
    close(line(right, YES)[:, 1], 68 * yes / (68 * yes + 132 * no))


def test_known_densities_change_decision_at_the_bayes_thresholds():
    known, prior = {NO: stats.norm(0, 1), YES: stats.norm(2, 1)}, {YES: 1 / 3, NO: 2 / 3}
    ax = plots.posteriors(known, prevalence=prior, loss=LOSS)
    cuts = [own.get_xdata()[0] for own in ax.lines if own.get_linestyle() == ":"]
    # The log-odds are 2x - 2 - ln 2; referring is best between p = 0.08 and p = 0.6.
    close(cuts, (np.log([0.08 / 0.92, 1.5]) + 2 + np.log(2)) / 2, 1e-4)


def test_regions_follow_the_loss_and_the_prevalence():
    fitted, shares = bc.LogisticRegression().fit(X[TWO], y), {NO: 0.5, YES: 0.5}
    edges = np.vstack(boundaries(plots.regions(fitted, X, loss=LOSS, prevalence=shares), 1.2))
    p = fitted.predict_proba(pd.DataFrame(edges, columns=TWO), shares)[:, 0]
    assert set(p.round(3)) == {0.08, 0.6}


def test_two_features_of_many_show_the_marginal_boundary_and_ellipses():
    ax = plots.regions(bc.QDA(method="mle").fit(X, y), X, y, TWO, prob=0.8)
    (edge,) = boundaries(ax, 1.2)
    close(bc.QDA(method="mle").fit(X[TWO], y).decision_function(edge), 0, 1e-3)
    own = X.loc[y == YES, TWO]
    away = ax.lines[0].get_xydata() - own.mean().to_numpy()
    distances = (away @ np.linalg.inv(own.cov(ddof=0)) * away).sum(axis=1)
    close(distances, stats.chi2.ppf(0.8, 2), 1e-6)


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA])
@pytest.mark.parametrize("prior", ["weak", "flat"])
@pytest.mark.parametrize("method", ["map", "exact"])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_a_plotted_margin_is_the_model_with_the_other_cells_missing(kind, prior, method):
    table, labels = mixed()
    table.insert(0, "year", 2020)
    fitted = kind(method=method, prior=prior).fit(table, labels)
    left, right = plots.densities_and_posteriors(fitted, table, labels, "weight")
    x, p = line(right, "q").T
    rows = pd.DataFrame({"weight": x}).reindex(columns=table.columns)
    close(p, fitted.predict_proba(rows)[:, 1])
    close(line(left, "q")[:, 1], 3 * p * np.exp(fitted.score_samples(rows)))


def test_many_rows_are_thinned_at_one_rate():
    x, labels = np.random.default_rng(0).normal(size=(9000, 2)), np.arange(9000) < 300
    ax = plots.regions(bc.LDA().fit(x, labels), x, labels)
    assert [len(dots.get_offsets()) for dots in ax.collections[:2]] == [2900, 100]
    assert "one row in 3" in texts(ax.figure)


def test_a_pipelines_coefficients_are_scaled_once():
    scaled = make_pipeline(StandardScaler(), bc.LogisticRegression()).fit(X, y)
    close(plots.forest(scaled, scale_by=X).lines[0].get_xdata(), scaled[-1].coef_[0])


def test_other_features_follow_their_regression_or_stand_where_they_are_put():
    fitted, others = bc.LogisticRegression().fit(X, y), X.drop(columns=TWO)
    (edge,) = boundaries(plots.regions(fitted, X, y, TWO), 1.2)
    slopes = np.linalg.lstsq(X[TWO].assign(one=1), others)[0]
    rows = pd.DataFrame(edge, columns=TWO).assign(one=1)
    rows[others.columns] = rows.to_numpy() @ slopes
    close(fitted.decision_function(rows), 0, 1e-6)
    (edge,) = boundaries(plots.regions(fitted, X, y, TWO, at=X.iloc[3]), 1.2)
    rows = pd.DataFrame(edge, columns=TWO).assign(**others.iloc[3])
    close(fitted.decision_function(rows), 0, 1e-6)


def test_the_drawn_boundaries_spread_as_the_posterior_does():
    fitted = bc.LogisticRegression(method="laplace", random_state=0).fit(X[TWO], y)
    edges = boundaries(plots.regions(fitted, X, y, draws=200), 0.5)
    crossings = [np.interp(32, *edge[np.argsort(edge[:, 1])].T[::-1]) for edge in edges]
    draws = fitted.idata_["posterior"]
    coef, intercept = draws["coef"].values.reshape(-1, 2), draws["intercept"].values.ravel()
    expected = -(intercept + 32 * coef[:, 1]) / coef[:, 0]
    assert len(edges) == 200
    assert stats.ks_2samp(crossings, expected).pvalue > 0.01


@pytest.mark.parametrize("make", ALL)
def test_untidy_tables_can_be_plotted(make):
    table, labels = mixed(missing=0.05)
    fitted = tolerant(make).fit(table.assign(year=2020), labels)
    ax = plots.regions(fitted, table.assign(year=2020, extra="x").iloc[:, ::-1], labels)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("height", "weight")
    assert plots.posteriors(fitted, table.assign(year=2020), labels).get_xlabel() in table
    assert not any("year" in text for text in texts(plots.forest(fitted).figure))


def test_pipelines_stacks_arrays_and_other_classifiers_have_regions():
    x, labels = blobs(2, 2)
    curved = make_pipeline(
        PolynomialFeatures(), bc.LogisticRegression(method="laplace", random_state=0)
    )
    members = {"a": bc.LDA().fit(x, labels), "b": bc.QDA().fit(x, labels)}
    for fitted in (curved.fit(x, labels), bc.Stack(members, {"a": 0.5, "b": 0.5})):
        edge = np.vstack(boundaries(plots.regions(fitted, x, labels, draws=2), 1.2))
        close(fitted.predict_proba(edge)[:, 1], 0.5, 0.03)
    assert boundaries(plots.regions(DecisionTreeClassifier().fit(x, labels), x, labels), 1.2)


def test_fifteen_classes_differ_in_colour_or_marker():
    x, labels = blobs(15, 3, rows=450)
    legend = plots.regions(bc.LDA().fit(x, labels), x, labels).get_legend()
    assert len({(key.get_color(), key.get_marker()) for key in legend.legend_handles}) == 15


def test_the_forest_shows_the_summary():
    expected = LDA.summary(0.8).filter(regex="^coef", axis=0)
    ax = plots.forest(LDA, prob=0.8)
    close(np.array(ax.collections[0].get_segments())[..., 0], expected[["lower", "upper"]])
    scaled = plots.forest(LDA, scale_by=X, most=1)
    close(scaled.lines[0].get_xdata(), expected.loc[f"coef[{GLU}]", "mean"] * X[GLU].std(ddof=0))


def test_the_calibration_curve_is_isotonic_and_its_band_covers():
    rng = np.random.default_rng(0)
    p = rng.random(2000).round(2)
    happened = rng.random(2000) < p**2
    ax = plots.calibration(np.column_stack([1 - p, p]), happened)
    x, observed = line(ax, "observed").T
    close(observed, IsotonicRegression().fit(p, happened).predict(x))
    band = ax.collections[0].get_paths()[0]
    assert band.contains_point((0.5, 0.5))
    assert not band.contains_point((0.5, observed[50]))


def test_the_cost_curve_is_the_realised_cost_under_each_loss():
    ax = PLOTS["cost_curve"](None)
    for at, factor in {0: 0.1, 20: 1, 40: 10}.items():
        loss = bc.LossMatrix(LOSS.values * [1, factor], LOSS.actions, LOSS.classes)
        expected = LDA.realised_cost(X, y, loss)["cost"].iloc[:3]
        close([own.get_ydata()[at] for own in ax.lines[:3]], expected)


def test_rows_and_rankings_are_drawn_as_given():
    found = LDA.predict_interval(X[:9]).sel({"class": YES}).sortby("mean")
    ax = plots.intervals(LDA, X[:9], positive=YES)
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        f"row {j}" for j in found["row"].values
    ]
    ends = np.array(sorted(ax.collections[0].get_segments(), key=lambda ends: ends[0, 1]))[..., 0]
    close(ends.T, [found["lower"], found["upper"]])
    novel = LDA.novelty(X)
    close(line(plots.novelty(novel), "flagged")[:, 1], np.sort(novel["p_value"][novel["novel"]]))
    curve = LDA.reject_curve(X, y)
    close(line(plots.reject_curve(LDA, X, y), "realised")[:100], curve[["rejected", "cost"]][:100])


def test_the_arrow_of_the_weights_starts_on_the_boundary():
    (arrow,) = (
        text for text in plots.weight_geometry([-2.3, 1.4, 1.7]).texts if hasattr(text, "xy")
    )
    close(np.subtract(arrow.xy, arrow.xyann), [1.4, 1.7])
    close(np.dot(arrow.xyann, [1.4, 1.7]), 2.3)


@pytest.mark.nuts
@pytest.mark.filterwarnings("ignore:The draws of")
@pytest.mark.parametrize("wrap", [lambda own: own, bc.OneVsRest], ids=["softmax", "one-vs-rest"])
def test_arviz_plots_chains_under_either_version(wrap):
    x, labels = blobs(3, 2)
    x = pd.DataFrame(x, columns=TWO)
    fitted = wrap(bc.LogisticRegression(method="mcmc", draws=100, chains=2, random_state=0))
    worst = fitted.fit(x, labels).summary()["ess_bulk"].idxmin().replace("/", "\u2215")
    settings = dict(mpl.rcParams)
    for kind in ("trace", "rank"):
        assert worst in [text.strip() for text in texts(plots.diagnostics(fitted, kind, most=2))]
    for kind in ("energy", "pair", "ppc"):
        assert any(ax.has_data() for ax in plots.diagnostics(fitted, kind, x, labels).axes)
    shown = " ".join(texts(plots.diagnostics(fitted, variables="intercept")))
    assert ("intercept" in shown, "coef" in shown) == (True, False)
    assert dict(mpl.rcParams) == settings


def test_the_predictive_check_picks_the_feature_that_fits_worst():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"draw": rng.normal(size=300), "chain": rng.lognormal(size=300)})
    fitted = bc.NaiveBayes(method="exact").fit(x, np.arange(300) % 2)
    state = np.random.get_state()  # noqa: NPY002
    shown = " ".join(texts(plots.diagnostics(fitted, "ppc", x, np.arange(300) % 2, most=1)))
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    assert ("chain" in shown, "draw" in shown) == (True, False)


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: plots.regions(LDA, X, y, ["age", "agee"]), "Did you mean 'age'?"),
        (lambda: plots.regions(LDA, X, y, ["age", "age"]), "needs 2"),
        (lambda: plots.regions(LDA, X[TWO], y), "lacks columns"),
        (lambda: plots.regions(bc.LDA().fit(LX, LY), LX), "plots.posteriors"),
        (lambda: plots.regions(bc.LDA(), X), "not fitted"),
        (lambda: plots.regions(LDA, X, ax="left"), "Axes"),
        (lambda: plots.densities(bc.LogisticRegression().fit(X, y), X), "no class densities"),
        (lambda: plots.densities({"a": stats.norm(), "b": stats.poisson(1)}), "continuous"),
        (lambda: plots.calibration(LDA, X), "X and y"),
        (lambda: plots.calibration(LDA, X, y, positive="maybe"), "no class 'maybe'"),
        (lambda: plots.forest(LDA, "coeff"), "Did you mean 'coef'?"),
        (lambda: plots.comparison(X), "compare"),
        (lambda: plots.weight_geometry([1, 2]), "two features"),
        (lambda: plots.diagnostics(LDA), '"mcmc"'),
        (lambda: plots.diagnostics(LDA, "pair", variables="means"), "Did you mean 'mean'?"),
    ],
)
def test_a_refusal_leaves_no_figure(call, phrase):
    with refused(phrase):
        call()
    assert not plt.get_fignums()
