"""Every shortcut of every model is held to its PyMC model, with no sampling."""

import importlib
import inspect
import pkgutil
import re
from functools import cache, partial

import numpy as np
import pymc as pm
import pytensor
import pytest
from extra_terms import ColumnOffset, Curve, GroupSlope, Product, WithTerms
from pytensor.compile.mode import Mode
from scipy import optimize, sparse, special, stats
from support import Probit, blobs, close, mixed, model_and_rows

import bayesclf as bc
from bayesclf import _models
from bayesclf._data.training import Observed
from bayesclf._estimators.access import fit_of, with_fit
from bayesclf._inference.capabilities import Conjugate, HasMode, is_generative, is_hierarchical
from bayesclf._inference.fit import Fit
from bayesclf._inference.fitting import observed_rows
from bayesclf._inference.graph.density import Density
from bayesclf._inference.map import laplace_target
from bayesclf._inference.posterior import Posterior
from bayesclf._models.logistic import gradient as logistic_gradient
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver

WEIGHTS = np.random.default_rng(5).uniform(0.3, 2.5, 90)
COUNTS = np.random.default_rng(6).poisson(1.2, (60, 5)).astype(float)
LABELS = np.arange(60) % 3
GAPPY_COUNTS = np.where(np.random.default_rng(7).random(COUNTS.shape) < 0.1, np.nan, COUNTS)
FAMILIES = {0: "poisson", 1: "multinomial", 2: "multinomial", 3: "categorical", 4: "gaussian"}
STRONG = bc.priors.NormalInverseWishart(covariance_rows=7, mean_rows=3)

CASES = {}
for kind in (bc.QDA, bc.LDA, bc.NaiveBayes, bc.LogisticRegression):
    logistic = kind is bc.LogisticRegression
    imputing = {"missing": "impute"} if logistic else {}
    strong = bc.priors.Normal(scale=0.4, intercept_scale=0.7) if logistic else STRONG
    CASES |= {
        f"{kind.__name__} K=d=2": (kind(), *blobs(2, 2), None),
        f"{kind.__name__} K=d=3 flat": (kind(method="mle"), *blobs(3, 3), None),
        f"{kind.__name__} K=4 d=1": (kind(), *blobs(4, 1), None),
        f"{kind.__name__} K=2 d=4 strong": (kind(prior=strong), *blobs(2, 4), None),
        f"{kind.__name__} untidy": (kind(**imputing), *mixed(missing=0.2), WEIGHTS),
        f"{kind.__name__} untidy flat": (
            kind(method="mle", **imputing),
            *mixed(2, missing=0.1),
            WEIGHTS,
        ),
    }
CASES |= {
    "QDA many rows": (bc.QDA(), *blobs(3, 12, rows=2400), None),
    "softmax many parameters": (bc.LogisticRegression(), *blobs(9, 80, rows=200), None),
    "families": (bc.NaiveBayes(FAMILIES, 0.5), GAPPY_COUNTS, LABELS, WEIGHTS[:60]),
    "sparse bernoulli": (bc.NaiveBayes("bernoulli"), sparse.csr_array(COUNTS > 0), LABELS, None),
    "weighted bernoulli": (bc.NaiveBayes("bernoulli"), np.sign(GAPPY_COUNTS), LABELS, WEIGHTS[:60]),
    "flat poisson": (bc.NaiveBayes("poisson", method="mle"), COUNTS, LABELS, None),
}
P = bc.priors
NAMED = P.Normal(coef={"height": (0.2, 0.05), "colour=red": (-1, 0.5)}, intercept=(1, 2))
MATRIX = [[4.0, 0.5], [0.5, 1.0]]
GIVEN = P.NormalInverseWishart(
    mean=[1, -2], covariance=MATRIX, class_prior=P.Dirichlet({0: 5, 1: 0.5})
)
SHAPED = P.NormalInverseWishart(covariance_rows=9, correlation=0.5, own_variance=0.7)
for classes in (2, 3):
    untidy = (*mixed(classes), WEIGHTS)
    CASES |= {
        f"Student-t K={classes}": (bc.LogisticRegression(prior=P.StudentT(scale=0.4)), *untidy),
        # So weak a lasso drops no column, and has a gradient at its mode.
        f"lasso K={classes}": (bc.LogisticRegression(prior=P.Laplace(scale=30)), *untidy),
        f"Jeffreys K={classes}": (bc.LogisticRegression(prior=P.Jeffreys()), *untidy),
        f"horseshoe K={classes}": (
            bc.LogisticRegression(prior=P.Horseshoe(), method="mcmc"),
            *untidy,
        ),
        f"groups K={classes}": (bc.MultilevelLogisticRegression("colour"), *untidy),
        f"free groups K={classes}": (
            bc.MultilevelLogisticRegression("colour", method="mcmc"),
            *untidy,
        ),
    }
CASES |= {
    "lasso on numbers": (bc.LogisticRegression(prior=P.Laplace(scale=30)), *blobs(2, 2), None),
    "lasso and groups": (
        bc.MultilevelLogisticRegression("colour", prior=P.Laplace(scale=30)),
        *mixed(3),
        WEIGHTS,
    ),
    "named normal": (bc.LogisticRegression(prior=NAMED), *mixed(2), WEIGHTS),
    "QDA given": (bc.QDA(prior=GIVEN), *blobs(2, 2), None),
    "QDA shaped": (bc.QDA(prior=SHAPED), *mixed(), WEIGHTS),
    "QDA shaped untidy": (bc.QDA(prior=SHAPED), *mixed(missing=0.1), WEIGHTS),
    "naive Bayes shares": (bc.NaiveBayes(prior=P.Dirichlet(3.5)), *blobs(3, 2), None),
    "robust": (bc.RobustDiscriminant(), *blobs(3, 3), None),
    "robust untidy": (bc.RobustDiscriminant(), *mixed(missing=0.2), WEIGHTS),
    "robust shared flat": (
        bc.RobustDiscriminant(shared=True, method="mle"),
        *mixed(missing=0.1),
        WEIGHTS,
    ),
    "custom": (bc.CustomClassifier(Probit()), *mixed(2), WEIGHTS),
}
COLOUR_AND_HEIGHT, HEIGHT, KNOTS = np.array([0, 1]), np.array([1]), np.linspace(-15, 15, 4)


def extra_terms(schema, free=False):
    return [
        GroupSlope(schema, COLOUR_AND_HEIGHT, 0.2, 0.1, not free),
        Curve(schema, HEIGHT, 1.0, 0.6, not free, KNOTS),
        Product(schema, np.array([1, 3]), np.array([0.5]), 50.0),
    ]


CASES |= {
    "groups and other terms": (WithTerms(extra_terms, [1, 2]), *mixed(3), WEIGHTS),
    "groups and an offset": (
        WithTerms(lambda schema: [*extra_terms(schema), ColumnOffset(schema, np.array([2]))], [3]),
        *mixed(2),
        WEIGHTS,
    ),
    "two free scales": (WithTerms(partial(extra_terms, free=True), [2]), *mixed(3), WEIGHTS),
}
# The labels p, q, r and s are out of alphabetical order.
ordinal = partial(bc.OrdinalRegression, ["q", "s", "p", "r"])
CURVED = "s(height) + owner * weight + (1 + weight | colour)"
CASES |= {
    "additive": (bc.AdditiveClassifier(interactions=1), *mixed(3, missing=0.1), WEIGHTS),
    "additive K=2 d=4": (bc.AdditiveClassifier(), *blobs(2, 4), None),
    "auto K=3 d=2": (bc.LogisticRegression(prior="auto"), *blobs(3, 2), None),
    "formula": (bc.LogisticRegression(formula=CURVED, method="mcmc"), *mixed(3), WEIGHTS),
    "groups in a formula K=2 d=4": (bc.LogisticRegression(formula=CURVED), *mixed(2), WEIGHTS),
    "ordinal K=2 d=4": (ordinal(), *mixed(2), WEIGHTS),
    "ordinal K=3 d=4 flat": (ordinal(method="mle"), *mixed(3), WEIGHTS),
    "ordinal K=4 d=4 lasso": (ordinal(prior=P.Laplace(scale=30)), *mixed(4), WEIGHTS),
    "ordinal K=4 d=4 Student-t": (ordinal(prior=P.StudentT(scale=0.4)), *mixed(4), WEIGHTS),
    "groups in order": (ordinal(formula=f"{CURVED} + offset(weight)"), *mixed(4), WEIGHTS),
}
# These have the largest graphs, or vary another case's prior. One untidy QDA stays quick.
SLOW_CASES = r"LDA.* untidy|QDA .*untidy flat|shaped|robust.* (untidy|flat)|strong|K=4"
every_case = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow if re.search(SLOW_CASES, name) else ())
        for name in CASES
    ],
)


class Subject:
    """A model, and its PyMC graph as PyTensor's own Python mode evaluates it."""

    def __init__(self, classifier, X, y, weights):
        self.model, self.rows = model_and_rows(classifier, X, y, weights)
        self.pymc = self.model.build(self.rows)
        self.density = Density(self.pymc, self.model.shapes, {}, jacobian=True)
        self.mode_density = Density(self.pymc, self.model.shapes, {}, jacobian=False)

    def reference(self, outputs, vector):
        with pytensor.config.change_flags(cxx=""):
            function = pytensor.function(
                self.pymc.value_vars, outputs, mode=Mode("py", None), on_unused_input="ignore"
            )
            return function(*self.density._split(vector))

    def vector(self, seed):
        return np.random.default_rng(seed).normal(0, 0.4, len(self.density.start))

    def log_likelihood(self, vector):
        draws = self.density.parameters(vector[None])
        relative, offset = self.model.scorer(draws)(self.rows.x)
        return self.rows.weights @ (relative[0, np.arange(len(offset)), self.rows.y] + offset)

    def unconstrain(self, parameters):
        """The vector at which the PyMC model has these parameters."""
        parameters = {name: v for name, (_, v) in self.model.free_variables(parameters).items()}
        pieces = []
        for variable in self.pymc.free_RVs:
            value = pytensor.tensor.as_tensor(parameters[variable.name])
            if transform := self.pymc.rvs_to_transforms[variable]:
                value = transform.forward(value, *variable.owner.inputs)
            pieces.append(value.ravel())
        return np.concatenate(self.reference(pieces, self.density.start))


@cache
def subject(name):
    return Subject(*CASES[name])


def test_the_cases_cover_every_model_and_family():
    defined = {
        member
        for module in pkgutil.walk_packages(_models.__path__, "bayesclf._models.")
        for member in vars(importlib.import_module(module.name)).values()
        if inspect.isclass(member) and hasattr(member, "scorer")
        if member.__module__ == module.name and not inspect.isabstract(member)
    }
    models = [model_and_rows(*case)[0] for case in CASES.values()]
    families = [family for model in models for family in getattr(model, "families", [])]
    assert {type(part) for part in models + families} == defined


@every_case
def test_scores_are_the_likelihood_of_the_pymc_model(name):
    it = subject(name)
    of_rows = [term for term in it.pymc.potentials if term.name != "jeffreys_prior"]
    likelihood = it.pymc.logp(it.pymc.observed_RVs + of_rows)
    gaps = [it.reference(likelihood, v) - it.log_likelihood(v) for v in map(it.vector, range(3))]
    close(gaps, 0.0, 1e-8)


@every_case
def test_the_gradient_vanishes_at_the_shortcut_mode(name):
    it = subject(name)
    if is_hierarchical(it.model) or not isinstance(it.model, HasMode):
        pytest.skip("for models with a shortcut to the mode")
    logp, gradient = it.mode_density(it.unconstrain(it.model.mode(it.rows)))
    assert np.isfinite(logp)
    close(gradient / it.rows.weights.sum(), 0.0, 1e-8)


@every_case
def test_the_numpy_backend_computes_the_pymc_density(name):
    it = subject(name)
    vector, direction = it.vector(0), it.vector(1)
    for density, jacobian in ((it.density, True), (it.mode_density, False)):
        logp, gradient = density(vector)
        assert logp == pytest.approx(it.reference(it.pymc.logp(jacobian=jacobian), vector), 1e-11)
        ahead, behind = (density(vector + step * direction)[0] for step in (1e-5, -1e-5))
        assert gradient @ direction == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)


@every_case
def test_the_fast_model_has_the_same_density(name):
    it = subject(name)
    fast = Density.of(it.model, it.rows, True, jacobian=True)
    gaps = []
    for vector in (it.vector(0), it.vector(1), it.vector(2) * 3):
        (logp, gradient), (found, slopes) = it.density(vector), fast(vector)
        gaps.append((found - logp, abs(logp)))
        close(slopes, gradient, 1e-9 * np.abs(gradient).max())
    for gap, size in gaps:
        close(gap, gaps[0][0], 1e-10 * size)


# The others have no fast density, or differ from one of these only in their sizes or constants.
WITH_FAST_DENSITY = (
    r"K=d=2$|K=d=3 flat|K=4 d=1|(Bayes|sion) untidy$|families|weighted bernoulli|flat poisson"
    r"|QDA given|groups K=3|an offset|^additive$|^formula|in a formula"
)


@pytest.mark.parametrize("name", [name for name in CASES if re.search(WITH_FAST_DENSITY, name)])
def test_the_fast_density_is_that_of_the_pymc_model(name):
    it = subject(name)
    fast = it.model.fast_density(it.rows)
    vectors = np.array([it.vector(0), it.vector(1), it.vector(2) * 3])
    found = fast.parameters(vectors)
    assert {key: values.shape[1:] for key, values in found.items()} == it.model.shapes
    if is_generative(it.model):
        expected, parameters = it.density.values(vectors), it.density.parameters(vectors)
        for key, values in parameters.items():
            np.testing.assert_allclose(found[key], values, rtol=1e-9, atol=1e-12)
    elif is_hierarchical(it.model):
        # Another test holds this to the PyMC model, with the Jacobian of its coordinates.
        expected = it.model.laplace_target(it.rows).log_density(vectors)
    else:
        free = [found[variable.name].reshape(3, -1) for variable in it.pymc.free_RVs]
        expected = it.density.values(np.hstack(free))
    gaps = fast.values(vectors) - expected
    close(gaps, gaps[0], 1e-10 * abs(expected).max())
    for vector, direction in zip(vectors, map(it.vector, range(3, 6)), strict=True):
        ahead, behind = (fast(vector + step * direction)[0] for step in (1e-5, -1e-5))
        assert fast(vector)[1] @ direction == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)
    assert fast(vectors[0] + np.inf)[0] == -np.inf


@pytest.mark.parametrize("name", ["LogisticRegression untidy", "groups and an offset", "formula"])
def test_the_fast_logistic_density_is_the_same_by_the_ways_of_large_tables(name, monkeypatch):
    it = subject(name)
    plain = it.model.fast_density(it.rows)
    monkeypatch.setattr(logistic_gradient, "_WORK_TO_COMPILE", 0)
    monkeypatch.setattr(logistic_gradient, "_DENSE_CELLS", 0)
    large = it.model.fast_density(it.rows)
    for vector in (it.vector(0), it.vector(1) * 10):
        np.testing.assert_allclose(np.append(*large(vector)), np.append(*plain(vector)), 1e-9, 1e-9)


@pytest.mark.parametrize("name", [n for n in CASES if n.startswith(("Logistic", "softmax"))])
def test_the_fast_logistic_model_holds_where_probabilities_underflow(name):
    """PyMC 5's own Bernoulli gives -inf there, so SciPy is the reference."""
    it = subject(name)
    rows, posterior = (
        it.rows,
        FixedEffectsSolver(it.model.design, it.rows, it.model.coefficient_prior).density,
    )
    fast, phi = Density.of(it.model, rows, True, jacobian=True), np.insert(rows.x, 0, 1, axis=1)

    def expected(vector):
        at = fast.parameters(vector)
        theta = np.column_stack([at["bias"], at["weights"]])
        log_p = special.log_softmax(phi @ theta.T @ posterior.basis, axis=1)
        error = (np.eye(it.model.classes)[rows.y] - np.exp(log_p)) * rows.weights[:, None]
        slopes = posterior.basis @ error.T @ phi - posterior.penalty * theta
        own = rows.weights @ log_p[np.arange(len(phi)), rows.y]
        return own - np.sum(posterior.penalty * theta**2) / 2, np.append(
            slopes[:, 0], slopes[:, 1:]
        )

    near, far = it.vector(0), it.vector(2) * 300
    rise, gradient = expected(far)[0] - expected(near)[0], expected(far)[1]
    assert fast(far)[0] - fast(near)[0] == pytest.approx(rise, rel=1e-10)
    close(fast(far)[1], gradient, 1e-9 * np.abs(gradient).max())


@every_case
def test_scores_without_offsets_differ_by_one_number_for_each_row(name):
    it = subject(name)
    for seeds in ([0], [0, 1, 2]):
        draws = it.density.parameters(np.array([it.vector(seed) for seed in seeds]))
        full, bare = (it.model.scorer(draws, with_common=on)(it.rows.x)[0] for on in (True, False))
        close(np.ptp(full - bare, axis=(0, 2)), 0.0, 1e-8)


@every_case
def test_the_pymc_model_reports_the_same_estimates(name):
    it = subject(name)
    estimates = it.model.estimates(it.density.parameters(it.vector(0)), np)
    variables = it.pymc.replace_rvs_by_values([it.pymc[key] for key in estimates])
    for (_, ours), theirs in zip(
        estimates.values(), it.reference(variables, it.vector(0)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)


# Each of the others differs from one of these only in its sizes or its prior's constants.
ALIKE = (
    r"K=d|K=\d d=|many|shaped|shares|given|LDA untidy flat|(t|s|so|shoe) K=2|^robust$|other terms"
)
ROUND_TRIPS = [name for name in CASES if not re.search(ALIKE, name)]


def with_made_up_draws(name):
    """The classifier with some points of its model for a posterior, which needs no sampler."""
    it, (classifier, _, y, _) = subject(name), CASES[name]
    vectors = np.array([it.vector(seed) for seed in range(4)]).reshape(2, 2, -1)
    posterior = Posterior(it.density.parameters(vectors), {"imported": np.ones((2, 2), bool)})
    settings = classifier._checked_settings()
    fit = Fit(it.model, posterior, settings, np.unique(y), it.rows.class_proportions)
    return with_fit(classifier, fit.with_posterior(posterior))


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning", "ignore:The effect of Potentials")
@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_the_round_trip_through_pymc(name):
    fitted, (_, X, y, weights) = with_made_up_draws(name), CASES[name]
    new = X.iloc[7:12] if hasattr(X, "iloc") else X[7:12]
    draws = fitted.idata_["posterior"]
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
        model = fitted.pymc_model(X, y, weights)
        pm.set_data(fitted.model_data(new, y[7:12]), model=model)
        observed = [variable.name for variable in model.observed_RVs]
        simulated = pm.sample_posterior_predictive(
            fitted.idata_, model, var_names=[*observed, "log_scores"], progressbar=False
        )["posterior_predictive"]
        likelihood = pm.compute_log_likelihood(
            fitted.idata_, model=model, extend_inferencedata=False, progressbar=False
        )

    for variable in model.free_RVs + model.observed_RVs:
        assert len(model.named_vars_to_dims.get(variable.name, ())) == variable.ndim
    assert {variable.name for variable in model.free_RVs} <= {*draws.data_vars}
    assert {simulated[name].shape[:3] for name in observed} == {(2, 2, 5)}

    # Any variable that came from the prior instead would change the scores.
    fit = fit_of(fitted)
    rows = observed_rows(fit, Observed.read(new, y[7:12], None, fit.classes))[1]
    relative, common = fit.model.scorer(fit.posterior.pooled)(rows.x)
    scores = (relative + common[:, None]).reshape(2, 2, 5, -1)
    close(simulated["log_scores"], scores, 1e-7)
    by_row = sum(own.values.reshape(2, 2, 5, -1).sum(axis=3) for own in likelihood.values())
    close(by_row, scores[:, :, np.arange(5), rows.y], 1e-7)

    one_chain = fitted.with_posterior(draws.isel(chain=[1]))
    averaged = special.logsumexp(scores[1], axis=0)
    close(one_chain.predict_proba(new), special.softmax(averaged, axis=1), 1e-9)


@pytest.mark.parametrize("name", ["QDA K=d=2", "QDA K=4 d=1", "QDA K=2 d=4 strong"])
def test_the_joint_is_the_conjugate_posterior_times_a_constant(name):
    it = subject(name)
    n0, kappa, d = (
        it.model.prior.covariance_rows,
        it.model.conjugate_prior.kappa,
        it.rows.x.shape[1],
    )

    def log_posterior(at):
        total = stats.dirichlet.logpdf(at["class_prior"], 1 + np.bincount(it.rows.y))
        for k, (mu, precision) in enumerate(zip(at["mu"], at["precision"], strict=True)):
            x = it.rows.x[it.rows.y == k]
            n, centre = len(x), x.sum(axis=0) / (len(x) + kappa)
            scatter = n0 * np.eye(d) + x.T @ x - (n + kappa) * np.outer(centre, centre)
            total += stats.wishart.logpdf(precision, d + n0 + n, np.linalg.inv(scatter))
            total += stats.multivariate_normal.logpdf(
                mu, centre, np.linalg.inv((n + kappa) * precision)
            )
        return total

    vectors = map(it.vector, range(4))
    gaps = [it.mode_density(v)[0] - log_posterior(it.density.parameters(v)) for v in vectors]
    close(gaps, gaps[0], 1e-8)


@every_case
def test_the_pymc_joint_over_the_conjugate_shortcut_is_the_evidence(name):
    it = subject(name)
    if not isinstance(it.model, Conjugate) or (posterior := it.model.conjugate(it.rows)) is None:
        assert not is_generative(it.model) or "robust" in name or np.isnan(it.rows.x).any()
        return
    vectors = [it.vector(seed) for seed in range(3)]
    gaps = [
        it.mode_density(v)[0] - conjugate_density(posterior, it.density.parameters(v))
        for v in vectors
    ]
    close(gaps, gaps[0], 1e-7)
    if it.model.prior and not getattr(it.model, "families", None):
        jacobian = it.rows.weights @ it.model.design.log_jacobian(it.rows.x)
        close(gaps[0] + jacobian, posterior.log_evidence, 1e-7)


def conjugate_density(posterior, at):
    """The log density of a conjugate posterior, by SciPy."""
    total = 0.0
    for f in posterior._factors:
        match type(f).__name__:
            case "ClassProportions":
                total += stats.dirichlet.logpdf(at["class_prior"], f.alpha)
            case "NormalWishart":
                for precision, *wishart in zip(
                    at["precision"], f.freedom, np.linalg.inv(f.scatter), strict=True
                ):
                    total += stats.wishart.logpdf(precision, *wishart)
                spreads = np.linalg.inv(f.kappa[:, None, None] * at["precision"])
                total += sum(map(stats.multivariate_normal.logpdf, at["mu"], f.centre, spreads))
            case "NormalGamma":
                total += stats.gamma.logpdf(at["tau"], f.freedom / 2, scale=2 / f.scatter).sum()
                total += stats.norm.logpdf(at["mu"], f.centre, (f.kappa * at["tau"]) ** -0.5).sum()
            case "Beta":
                total += stats.beta.logpdf(at[f.name], f.ones, f.zeros).sum()
            case "Gamma":
                total += stats.gamma.logpdf(at[f.name], f.events, scale=1 / f.exposure).sum()
            case _:
                total += ((f.alpha - 1) * np.log(at[f.name])).sum()
    return total


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("Logistic")])
def test_the_laplace_shortcut_has_the_pymc_density_and_hessian(name):
    it = subject(name)
    shortcut = it.model.laplace_target(it.rows)

    def pymc(vector):
        parameters = shortcut.parameters(vector)
        return it.density(np.concatenate([parameters["bias"], parameters["weights"]], axis=None))[0]

    vectors = np.array([it.vector(seed) for seed in range(3)])
    gaps = shortcut.log_density(vectors) - [*map(pymc, vectors)]
    close(gaps, gaps[0], 1e-9)
    each = [shortcut.averages(vector[None]) for vector in vectors]
    for together, apart in zip(shortcut.averages(vectors), zip(*each, strict=True), strict=True):
        close(together, np.mean(apart, axis=0))
    ahead, behind = (pymc(vectors[0] + sign * 1e-5 * vectors[1]) for sign in (1, -1))
    assert each[0][0] @ vectors[1] == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)
    for step in 1e-3 * vectors:
        bend = 2 * pymc(shortcut.mode) - pymc(shortcut.mode + step) - pymc(shortcut.mode - step)
        assert step @ shortcut.curvature @ step == pytest.approx(bend, rel=1e-5)


WITH_FIXED_SCALES = ("Student", "named", "groups", "additive", "ordinal K=2", "ordinal K=3")


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(WITH_FIXED_SCALES)])
def test_other_laplace_shortcuts_have_the_pymc_density_and_hessian(name):
    it = subject(name)
    shortcut = it.model.laplace_target(it.rows)

    def pymc(vector):
        # The shortcut takes the gaps between cutpoints as they are, with no transform.
        return it.mode_density(it.unconstrain(shortcut.parameters(vector)))[0]

    vectors = shortcut.mode + np.array([it.vector(seed) for seed in range(3)]) / 4
    gaps = shortcut.log_density(vectors) - [*map(pymc, vectors)]
    close(gaps, gaps[0], 1e-8)
    step = 1e-3 * it.vector(0)
    bend = 2 * pymc(shortcut.mode) - pymc(shortcut.mode + step) - pymc(shortcut.mode - step)
    assert step @ shortcut.curvature @ step == pytest.approx(bend, rel=1e-4)
    if shortcut.averages:
        gradient, curvature = shortcut.averages(shortcut.mode[None])
        close(gradient, 0.0, 1e-6)
        np.testing.assert_allclose(curvature, shortcut.curvature, atol=1e-8)


@pytest.mark.parametrize("name", ["free groups K=2", "free groups K=3"])
def test_the_multilevel_laplace_shortcut_is_the_pymc_density_in_other_coordinates(name):
    it = subject(name)
    shortcut, size = it.model.laplace_target(it.rows), len(it.density.start)

    def flat(parameters):
        return np.concatenate([parameters[key] for key in it.model.shapes], axis=None)

    def log_jacobian(function, at):
        steps = 1e-5 * np.eye(size)
        return np.linalg.slogdet(
            [(flat(function(at + h)) - flat(function(at - h))) for h in steps]
        )[1]

    gaps = []
    for vector in map(it.vector, range(3)):
        target = flat(it.density.parameters(vector))
        own = optimize.fsolve(
            lambda v, t=target: flat(shortcut.parameters(v)) - t, shortcut.mode, xtol=1e-12
        )
        found = shortcut.log_density(own[None])[0] - log_jacobian(shortcut.parameters, own)
        gaps.append(found - it.density(vector)[0] + log_jacobian(it.density.parameters, vector))
    close(gaps, gaps[0], 1e-6)


def test_the_hessian_of_the_pymc_model_is_the_shortcuts():
    it = subject("LogisticRegression K=2 d=4 strong")
    close(
        laplace_target(it.model, it.rows, False).curvature,
        it.model.laplace_target(it.rows).curvature,
        1e-6,
    )
    vectors = np.array([it.vector(seed) for seed in range(3)])
    close(it.density.values(vectors), [it.density(vector)[0] for vector in vectors])


def test_the_precision_transform_has_the_right_jacobian():
    from bayesclf._models.shared.matrix_distributions import wishart

    with pm.Model() as model:
        wishart("precision", np.eye(3)[None], 2.0, np.tril(np.arange(1, 10).reshape(3, 3)) / 8)
    shapes = {"precision": (1, 3, 3)}
    with_it, without = (Density(model, shapes, {}, jacobian=flag) for flag in (True, False))
    vector = np.random.default_rng(0).normal(0, 0.5, 6)

    def entries(v):
        return without.parameters(v)["precision"][0][np.tril_indices(3)]

    slopes = [(entries(vector + h) - entries(vector - h)) / 2e-6 for h in 1e-6 * np.eye(6)]
    close(with_it(vector)[0] - without(vector)[0], np.linalg.slogdet(slopes)[1], 1e-7)
    precision = without.parameters(vector)["precision"][0]
    close(without(vector)[0], stats.wishart.logpdf(precision, 5, np.eye(3) / 2))


@pytest.mark.parametrize("kind", [bc.QDA, bc.NaiveBayes, bc.LogisticRegression])
def test_models_stay_out_of_the_users_own_and_name_their_parts(kind):
    X, y = mixed()
    with pm.Model() as own:
        fitted = kind(engine="pymc").fit(X, y)
        parts = bc.OneVsRest(kind()).pymc_model(X, y)
    assert not own.named_vars
    close(fitted.predict_proba(X), kind().fit(X, y).predict_proba(X), 1e-7)
    assert {"0::y", "1::y", "2::y"} <= {variable.name for variable in parts.observed_RVs}
