"""Conjugate posteriors, against SciPy's densities and against refits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from support import GENERATIVE, GX, GY, blobs, close, column, mixed, model_and_rows, refused, table

import bayesclf as bc
from bayesclf._inference.capabilities import HasLogConstant

COUNTS = np.random.default_rng(6).poisson(1.2, (40, 6)).astype(float)
COUNTS[:, 4], COUNTS[:, 5] = COUNTS[:, 4] > 0, np.random.default_rng(7).normal(size=40)
GAPPY = np.where(np.random.default_rng(8).random(COUNTS.shape) < 0.1, np.nan, COUNTS)
FAMILIES = dict(enumerate(["poisson", "multinomial", "multinomial", "categorical", "bernoulli"]))
LABELS, WEIGHTS = np.arange(40) % 3, np.random.default_rng(9).uniform(0.3, 2.5, 40)
STRONG = bc.priors.NormalInverseWishart(covariance_rows=7, mean_rows=3)
WITH_EMPTY_ROW = np.vstack([blobs(3, 3, 39)[0], np.full(3, np.nan)])
CASES = {
    "QDA": (bc.QDA(prior=STRONG), WITH_EMPTY_ROW),
    "LDA": (bc.LDA(prior=STRONG), WITH_EMPTY_ROW),
    "QDA with text": (bc.QDA(), mixed(rows=40)[0]),
    "every family": (bc.NaiveBayes(FAMILIES, 0.5, prior=STRONG), GAPPY),
    "sparse bernoulli": (bc.NaiveBayes("bernoulli"), sparse.csr_array(COUNTS > 0.5)),
    "sparse poisson": (bc.NaiveBayes("poisson"), sparse.csr_array(GAPPY[:, :4])),
    "sparse multinomial": (bc.NaiveBayes("multinomial"), sparse.csr_array(COUNTS[:, :4])),
}
FLAT_CASES = {
    "flat QDA": (bc.QDA(prior="flat"), WITH_EMPTY_ROW),
    "flat LDA": (bc.LDA(prior="flat"), WITH_EMPTY_ROW),
    "flat families": (bc.NaiveBayes(FAMILIES, prior="flat"), GAPPY),
}


def log_constant(model, x):
    return model.log_constant(x) if isinstance(model, HasLogConstant) else np.zeros(x.shape[0])


def set_up(case, weights):
    classifier, X = case
    return model_and_rows(classifier, X, LABELS, weights)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
def test_the_predictive_is_scipys_student_t(shared):
    X, y = blobs(3, 3, 21)
    fitted = (bc.LDA if shared else bc.QDA)(method="exact").fit(X, y)
    residual = X - np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
    pooled, centred = residual.var(axis=0), X - X.mean(axis=0)
    n0, kappa = 3, 0.01 * (pooled / X.var(axis=0)).min()
    means = [centred[y == k].sum(axis=0) / (7 + kappa) for k in range(3)]
    squares = [
        centred[y == k].T @ centred[y == k] - (7 + kappa) * np.outer(mean, mean)
        for k, mean in enumerate(means)
    ]
    new = np.vstack([X[:3], 30 * X[3]])
    for seen in ([0, 1, 2], [0, 2], [1]):
        joint = []
        for k in range(3):
            freedom = n0 + (21 if shared else 7) + 1
            scale = n0 * np.diag(pooled) + (sum(squares) if shared else squares[k])
            scale = scale[np.ix_(seen, seen)] * (1 + 1 / (7 + kappa)) / freedom
            t = stats.multivariate_t((X.mean(axis=0) + means[k])[seen], scale, freedom)
            joint.append(np.log(8 / 24) + t.logpdf(new[:, seen]))
        given = np.where(np.isin(range(3), seen), new, np.nan)
        close(fitted.predict_log_proba(given), special.log_softmax(joint, axis=0).T)
        close(fitted.score_samples(given), special.logsumexp(joint, axis=0))


def test_counts_have_scipys_predictives():
    y, shares = [0, 0, 1, 1, 1], np.array([3, 4]) / 7
    counts = np.array([[2, 0, 1], [1, 1, 0], [0, 3, 1], [0, 2, 5], [1, 1, 1]])
    totals, new = np.array([[3, 1, 1], [1, 6, 7]]), [4, 0, 2]

    fitted = bc.NaiveBayes("multinomial", 0.5, method="exact").fit(counts, y)
    joint = shares * stats.dirichlet_multinomial.pmf(new, 1.5 + totals, 6)
    close(fitted.predict_proba([new])[0], joint / joint.sum())
    close(fitted.score_samples([new]), np.log(joint.sum()))

    fitted = bc.NaiveBayes("poisson", method="exact").fit(counts, y)
    rate = np.array([[2], [3]]) + 1 / counts.mean(axis=0)
    joint = shares * stats.nbinom.pmf(new, 2 + totals, rate / (rate + 1)).prod(axis=1)
    close(fitted.score_samples([new]), np.log(joint.sum()))

    fitted = bc.NaiveBayes("bernoulli", method="exact").fit(counts > 0, y)
    joint = shares * [4 / 6 * 3 / 6, 3 / 7 * 2 / 7]
    close(fitted.predict_proba([[1, 0, np.nan]])[0], joint / joint.sum())


def test_the_heart_table_by_hand():
    X, y = table("heart_disease")
    fitted = bc.NaiveBayes(method="exact", prior="flat").fit(X, y)
    ill, well = 4 / 12 * 2 / 5 * 3 / 5, 8 / 12 * 3 / 9 * 3 / 9
    close(fitted.predict_proba([["yes", "yes"]])[0, 1], ill / (ill + well))
    pairs = np.array([(3, 7), (1, 2), (2, 1), (2, 5), (2, 5)]) + 1
    close(fitted.log_evidence_, special.betaln(*pairs.T).sum())


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_is_the_product_of_successive_predictions(name):
    model, rows = set_up(CASES[name], None)
    posterior, total = model.conjugate(rows).prior, 0.0
    for row in range(40):
        x = rows.x[row : row + 1]
        total += posterior.log_predictive(x)[0, rows.y[row]]
        total += (log_constant(model, x) + model.design.log_jacobian(x))[0]
        posterior = model.conjugate(rows.subset(np.arange(40) <= row))
    classifier, X = CASES[name]
    close(classifier.set_params(method="exact").fit(X, LABELS).log_evidence_, total, 1e-8)


@pytest.mark.parametrize("name", CASES | FLAT_CASES)
def test_leaving_out_in_closed_form_is_refitting(name):
    model, rows = set_up((CASES | FLAT_CASES)[name], WEIGHTS)
    amounts = np.minimum(WEIGHTS, 1)
    found = model.conjugate(rows).log_predictive(rows.x, np.eye(3)[LABELS] * amounts[:, None])
    for row in range(40):
        rest = replace(rows, weights=WEIGHTS - amounts * (np.arange(40) == row))
        refit = model.conjugate(rest.subset(rest.weights > 0))
        close(found[row], refit.log_predictive(rows.x[row : row + 1])[0], 1e-8)


@pytest.mark.parametrize("name", CASES | FLAT_CASES)
def test_the_draws_average_to_the_closed_form(name):
    model, rows = set_up((CASES | FLAT_CASES)[name], WEIGHTS)
    posterior = model.conjugate(rows)
    relative, offset = model.scorer(posterior.draw(np.random.default_rng(0), 20_000))(rows.x)
    exact = posterior.log_predictive(rows.x) + log_constant(model, rows.x)[:, None]
    own = np.exp(relative + offset[:, None] - exact)[:, np.arange(40), LABELS]
    close((own.mean(axis=0) - 1) / stats.sem(own), 0, 4.5)


@pytest.mark.parametrize("kind", GENERATIVE)
@pytest.mark.filterwarnings("ignore:Some rows are far outside")
@pytest.mark.filterwarnings("ignore:No features are left")
def test_units_far_rows_and_useless_columns(kind):
    fitted = kind(method="exact").fit(GX, GY)
    at = column(2, 60, 1e18, 1e200, -1e300)
    p = fitted.predict_proba(at)
    close(p.sum(axis=1), 1)
    close(p[2], p[3])  # Student-t tails of one weight leave a fixed ratio
    assert np.isfinite(fitted.score_samples(at)).all()
    for unit, origin in ((1e-8, 0), (1, 1e9)):
        moved = kind(method="exact").fit(GX * unit + origin, GY)
        close(moved.predict_proba(at[:2] * unit + origin), p[:2], 1e-7)
        close(moved.log_evidence_ + 4 * np.log(unit), fitted.log_evidence_, 1e-7)
    padded = kind(method="exact").fit(np.c_[GX, [7] * 4], GY)
    close(padded.predict_proba(np.c_[at, [0] * 5]), p)
    close(fitted.predict_proba([[np.nan]]), 0.5)
    constant = kind(method="exact").fit([[1]] * 3, [0, 1, 1])
    close(constant.predict_interval([[5]])["mean"], [[0.4, 0.6]])


@pytest.mark.parametrize("kind", GENERATIVE)
def test_weights_are_repeats_and_the_seed_fixes_the_draws(kind):
    weighted = kind(method="exact", random_state=1).fit(GX, GY, [1, 2, 1, 1])
    repeated = kind(method="exact", random_state=1).fit(GX[[0, 1, 1, 2, 3]], GY[[0, 1, 1, 2, 3]])
    close(weighted.log_evidence_, repeated.log_evidence_)
    close(weighted.idata_["posterior"]["mean"], repeated.idata_["posterior"]["mean"])
    assert weighted.idata_["posterior"]["mean"].shape == (4, 1000, 2, 1)
    assert weighted.summary()["ess_bulk"].min() > 3000
    assert str(weighted.diagnose()) == "Ok: the exact posterior, with 4000 independent draws."


def test_too_few_exact_draws_are_reported():
    with pytest.warns(bc.BayesclfWarning, match="Predictions are exact, but .* 12 draws"):
        assert not bc.LDA(method="exact", draws=3).fit(GX, GY).diagnose().ok


def test_a_posterior_too_large_to_draw_from_still_predicts_and_saves(tmp_path):
    counts = sparse.random_array((60, 50_000), density=0.002, rng=np.random.default_rng(0)).ceil()
    fitted = bc.NaiveBayes("multinomial", 1, method="exact").fit(counts, np.arange(60) % 3)
    fitted.save(tmp_path / "words.nc")
    loaded = bc.load(tmp_path / "words.nc")
    assert np.array_equal(loaded.predict_proba(counts), fitted.predict_proba(counts))
    assert fitted.score(counts, np.arange(60) % 3) > 0.9
    with refused("fewer draws"):
        fitted.summary()


def test_what_has_no_closed_form_is_refused_by_name():
    with refused("'exact' is not available", "'laplace', 'mcmc'"):
        bc.LogisticRegression(method="exact").fit(GX, GY)
    with refused("missing cells", '"mcmc"'):
        bc.LDA(method="exact").fit(*mixed(missing=0.1))
    X, y = blobs(2, 2)
    with refused("singular", "'a', 'c'"):
        bc.QDA(method="exact", prior="flat").fit(pd.DataFrame(X[:, [0, 1, 0]], None, [*"abc"]), y)
    for classifier, cause in ((bc.QDA(), "exact"), (bc.QDA(method="exact", prior="flat"), "flat")):
        with pytest.raises(bc.BayesclfError, match=cause):
            _ = classifier.fit(X, y).log_evidence_
