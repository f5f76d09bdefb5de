"""What only many rows set going: blocks, threads and samples. None may change an answer."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from support import ALL, GENERATIVE, SINGLE, blobs, close, mixed, model_and_rows, refused, tolerant
from threadpoolctl import threadpool_info, threadpool_limits

import bayesclf as bc
from bayesclf._core import blocks
from bayesclf._models.logistic import curvature, separation
from bayesclf._models.logistic.fixed_mode import FixedEffectsSolver

pytestmark = pytest.mark.slow

ROWS = 40_000  # enough for Newton's method to start from a sample


@pytest.fixture
def tiny_blocks(monkeypatch):
    """A function that cuts every table into blocks of seven rows from then on."""

    def shrink():
        monkeypatch.setattr(blocks, "_LEAST_ROWS", 7)
        monkeypatch.setattr(blocks, "_MOST_ROWS", 7)

    return shrink


def results(model, X, y, weights=None):
    fitted = clone(model).fit(X, y, weights)
    found = [fitted.predict_log_proba(X), *(own.values for own in fitted.params_.values())]
    return np.concatenate(found, axis=None)


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_blocks_change_nothing(make, missing, tiny_blocks):
    given = tolerant(make), *mixed(rows=1200, missing=missing), np.linspace(0, 3, 1200)
    expected = results(*given)
    tiny_blocks()
    close(results(*given), expected, 1e-7 if missing else 1e-10)


@pytest.mark.parametrize("family", ["multinomial", "poisson", "bernoulli"])
def test_blocks_change_nothing_for_sparse_counts(family, tiny_blocks):
    counts = np.random.default_rng(0).poisson(0.4, (300, 9))
    counts, y = np.sign(counts) if family == "bernoulli" else counts, np.arange(300) % 3
    expected = results(bc.NaiveBayes(family), counts, y)
    tiny_blocks()
    close(results(bc.NaiveBayes(family), sparse.csr_array(counts), y), expected, 1e-10)


@pytest.mark.parametrize("make", SINGLE)
def test_blocks_change_no_interval(make, tiny_blocks):
    X, y = blobs(3, 2, rows=300)
    method = "exact" if make in GENERATIVE else "laplace"
    fitted = make(method=method, draws=250, random_state=0).fit(X, y)
    expected = fitted.decide(X, uncertainty=True)
    tiny_blocks()
    pd.testing.assert_frame_equal(fitted.decide(X, uncertainty=True), expected, rtol=1e-9)


@pytest.mark.parametrize("make", SINGLE)
def test_threads_change_no_bit_and_are_given_back(make):
    given = make(), *blobs(3, 8, ROWS)
    alone = results(*given)
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        assert np.array_equal(results(*given), alone)
        with ThreadPoolExecutor(3) as pool:
            for found in pool.map(lambda _: results(*given), range(3)):
                close(found, alone, 1e-10)
        assert threadpool_info() == before


def test_a_thread_may_fit_after_the_main_one_has_ended():
    code = """
import threading, numpy as np, threadpoolctl
from bayesclf import LDA
X = np.random.default_rng(0).normal(size=(50_000, 8))
def job():
    threading.main_thread().join()
    with threadpoolctl.threadpool_limits(2):
        print(LDA().fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0))
threading.Thread(target=job).start()
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert float(run.stdout or 0) > 0.98, run.stderr


@pytest.mark.parametrize("bad", [0, 50, 99])
def test_an_error_in_a_thread_reaches_the_caller(bad):
    def work(item):
        if item == bad:
            raise RuntimeError("mine")

    with threadpool_limits(3, "blas"), pytest.raises(RuntimeError, match="mine"):
        blocks.run(work, range(100))


@pytest.mark.parametrize("dtype", [object, "boolean", "Int64", "Float32"])
def test_a_long_nullable_column_may_have_gaps(dtype):
    X = pd.DataFrame({"a": pd.Series([True, False, None, True, True] * 24_000, dtype=object)})
    model, y = bc.NaiveBayes("bernoulli"), np.arange(len(X)) % 5 < 2
    close(results(model, X.astype(dtype), y), results(model, X.astype(float), y), 1e-12)


@pytest.mark.parametrize("make", SINGLE)
def test_a_fault_in_a_late_block_is_named(make):
    X, y = blobs(2, 8, ROWS)
    fitted = make().fit(X, y)
    X[39_990, 5] = np.inf
    with threadpool_limits(3, "blas"):
        for call in (lambda: make().fit(X, y), lambda: fitted.predict_proba(X)):
            with refused("infinity", "x5", "39990"):
                call()


@pytest.mark.parametrize("make", SINGLE)
@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.float32, pd.DataFrame, lambda X: X.repeat(2, axis=1)[:, ::2], np.array],
    ids=["columns", "single", "frame", "strided", "rows"],
)
def test_any_layout_gives_the_same_fit_and_is_left_alone(make, form):
    X, y = blobs(3, 8, ROWS)
    X = X.astype(np.float32).astype(float)
    given = form(X)
    close(results(make(), given, y), results(make(), X.copy(), y), 1e-9)
    assert np.array_equal(given, X)


@pytest.mark.parametrize("kind", GENERATIVE)
def test_merged_blocks_keep_the_digits_of_far_and_sorted_rows(kind, tiny_blocks):
    x, y = 1e12 + np.sort(np.random.default_rng(0).normal(size=600)), np.arange(600) % 2
    exact = [np.array([*map(Fraction, x[y == k])]) for k in (0, 1)]
    variances = [float(((own - own.sum() / 300) ** 2).sum() / 300) for own in exact]
    tiny_blocks()
    found = kind(method="mle").fit(x[:, None], y).params_
    expected = np.mean(variances) if kind is bc.LDA else variances
    close(found["variance" if kind is bc.NaiveBayes else "covariance"].squeeze(), expected, 1e-13)


def remaining_step(fitted, X, y):
    """How far Newton's method would still go on the textbook likelihood, in standard errors."""
    phi = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])
    p = fitted.predict_proba(X)[:, 1:]
    gradient = ((y[:, None] == fitted.classes_[1:]) - p).T @ phi
    spread = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None])
    hessian = np.einsum("rab,ri,rj->aibj", spread, phi, phi, optimize=True)
    g = gradient.ravel()
    return np.sqrt(g @ np.linalg.solve(hessian.reshape(g.size, -1), g))


def hard_for_a_sample(case, classes):
    X, y = blobs(classes, 3, ROWS)
    if case == "sorted":
        return X[y.argsort()], np.sort(y)
    if case == "rare class":
        y = np.where((y == 0) & (np.arange(ROWS) > 12), 1, y)
    elif case == "rare level":
        X[:, 2] = np.arange(ROWS) < 14
    elif case == "outlier":
        X[1, 0] = 1e7
    elif case == "almost separated":
        y = np.digitize(X[:, 0], np.quantile(X[:, 0], np.arange(1, classes) / classes))
        y[: 4 * classes] = np.arange(4 * classes) % classes
    return X, y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "case", ["plain", "sorted", "rare class", "rare level", "outlier", "almost separated"]
)
@pytest.mark.parametrize("as_if_wide", [False, True])
def test_newton_from_a_sample_ends_at_the_optimum_of_all_rows(
    case, classes, as_if_wide, monkeypatch
):
    if as_if_wide:
        monkeypatch.setattr(curvature, "_DENSE_PARAMETERS", 0)
        monkeypatch.setattr(curvature, "_FORMABLE_PARAMETERS", 0)
        monkeypatch.setattr(curvature, "_FEATURES_PER_PRODUCT", 1)
    X, y = hard_for_a_sample(case, classes)
    assert remaining_step(bc.LogisticRegression(method="mle").fit(X, y), X, y) < 1e-5


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rows", [1, 3, 3_000])
def test_a_few_separated_rows_among_many_are_found(classes, rows):
    X, y = blobs(classes, 3, ROWS)
    X[:, 2] = 0
    X[np.flatnonzero(y == 1)[-rows:], 2] = 1
    with refused("separation", "x2"):
        bc.LogisticRegression(method="mle").fit(X, y)


@pytest.mark.parametrize("outlier", [1.0, 1e7, 1e10])
def test_conjugate_gradients_reach_the_mode_of_the_whole_hessian(outlier, monkeypatch):
    y = np.arange(3_000) % 4
    X = np.random.default_rng(0).normal(size=(3_000, 210)) + 0.1 * np.cos(
        np.outer(y, np.arange(210))
    )
    X[1, 0], X[:, 1] = outlier, np.arange(len(y)) < 20
    model = bc.LogisticRegression(prior=bc.priors.Normal(scale=1e12))
    found = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(curvature, "_DENSE_PARAMETERS", np.inf)
    close(found, model.fit(X, y).predict_proba(X), 1e-6)


@pytest.mark.parametrize(("classes", "d"), [(2, 700), (40, 20)])
def test_many_parameters_need_no_linear_program(classes, d, monkeypatch):
    monkeypatch.delattr(separation, "check_overlap")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6_000, d)), np.arange(6_000) % classes
    p = bc.LogisticRegression(method="mle").fit(X, y).predict_proba(X)
    close(X.T @ (np.eye(classes)[y] - p), 0, 1e-5)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_curvature_floor_is_below_the_hessian(classes):
    X, y = blobs(classes, 3, 300)
    model, rows = model_and_rows(bc.LogisticRegression(method="mle"), X, y, y + 1)
    density = FixedEffectsSolver(model.design, rows, model.coefficient_prior).density
    for size in (0, 0.3, 3):
        theta = size * np.random.default_rng(0).normal(size=(classes - 1, 4))
        least = np.linalg.eigvalsh(density.averages(theta.reshape(1, -1))[1])[0]
        # With equal probabilities the bound is tight.
        assert 0 < density.curvature_floor(theta) <= least * (1 + 1e-12)
        assert size or density.curvature_floor(theta) == pytest.approx(least)


def test_a_dependent_column_among_many_rows_is_found():
    X, y = blobs(2, 3, ROWS)
    with refused("x3"):
        bc.LogisticRegression(method="mle").fit(np.column_stack([X, X[:, 0] - X[:, 1]]), y)


def test_plain_overlap_is_never_claimed_where_the_linear_program_finds_none(monkeypatch):
    def has_estimate(X, y):
        try:
            return bool(bc.LogisticRegression(method="mle").fit(X, y))
        except bc.BayesclfError:
            return False

    rng = np.random.default_rng(0)
    tables = [(rng.integers(3, size=(12, 2)), np.arange(12) % (2 + n % 3)) for n in range(120)]
    quickly = [has_estimate(*table) for table in tables]
    monkeypatch.setattr(separation, "overlap_is_plain", lambda _: False)
    assert quickly == [has_estimate(*table) for table in tables]
    assert 10 < sum(quickly) < 110


@pytest.mark.parametrize("make", SINGLE)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_point_fit_makes_no_copy_of_the_table(make, form):
    X, y = blobs(3, 20, 100_000)
    given = form(X)
    tracemalloc.start()
    make().fit(given, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_laplace_with_light_tails_matches_plain_importance_sampling():
    X, y = blobs(2, 12, 20_000)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    fitted = bc.LogisticRegression(method="laplace", prior="flat", random_state=0).fit(X, y)
    assert fitted.diagnose().ess_bulk > 3_400  # which the heavy tails cannot reach
    draws = fitted.idata_["posterior"]["coef"].values.reshape(4_000, -1)

    point, phi = (
        bc.LogisticRegression(method="mle").fit(X, y),
        np.column_stack([np.ones(len(X)), X]),
    )
    p = point.predict_proba(X)[:, 1]
    root = np.linalg.cholesky(np.linalg.inv(phi.T * p * (1 - p) @ phi))
    z = np.random.default_rng(0).standard_normal((10_000, 13))
    theta = np.append(point.intercept_, point.coef_) + 1.1 * z @ root.T
    logs = [special.log_expit((2 * y - 1) * (phi @ own)).sum() for own in theta]
    weights = special.softmax(logs + np.square(z).sum(axis=1) / 2)
    mean = weights @ theta[:, 1:]
    sd = np.sqrt(weights @ (theta[:, 1:] - mean) ** 2)
    close((draws.mean(axis=0) - mean) / sd, 0, 0.07)
    close(draws.std(axis=0) / sd, 1, 0.05)
