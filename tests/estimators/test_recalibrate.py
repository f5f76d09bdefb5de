"""Recalibration on new rows."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from support import blobs, close, one_vs_rest, refused, table

import bayesclf as bc
from bayesclf._io import model_file

X, y = table("pima_train")
NEW, TRUTH = table("pima_test")
MLE = bc.LogisticRegression(method="mle").fit(X, y)
FEW_DRAWS = {"draws": 400, "chains": 2, "random_state": 0}


def test_the_correction_is_that_of_r():
    before = MLE.predict_proba(NEW)
    both, level = MLE.recalibrate(NEW, TRUTH), MLE.recalibrate(NEW, TRUTH, slope=False)
    close(both.summary().loc["slope", ["estimate", "se"]], [0.95338187735, 0.11008870114], 1e-8)
    close(level.decision_function(NEW) - MLE.decision_function(NEW), -0.064607973217)
    found = bc.validate(both, NEW, TRUTH).metrics["estimate"]
    names = ["auc", "calibration_slope", "calibration_intercept", "observed_over_expected"]
    close(found[names], [0.86588225614, 1, 0, 1])
    close(MLE.predict_proba(NEW), before, 0)


@pytest.mark.parametrize("slope", [True, False])
def test_the_estimate_is_the_mode_of_its_pymc_model(slope):
    x, labels = blobs(3, 3, rows=200)
    weights = np.arange(100) % 3
    base = bc.NaiveBayes().fit(x[:100], labels[:100])
    mended = base.recalibrate(x[100:], labels[100:], weights, slope=slope)
    model, found = mended.pymc_model(x[100:], labels[100:], weights), mended.summary()
    log_density, mode = model.compile_logp(mode="FAST_COMPILE"), found["estimate"].to_numpy()

    def at(values):
        return log_density({"intercept": values[:2]} | ({"slope": values[2]} if slope else {}))

    close(at(mode), weights @ mended.predict_log_proba(x[100:])[range(100), labels[100:]])
    steps = 1e-4 * np.eye(3)[: 2 + slope]
    close([(at(mode + a) - at(mode - a)) / 2e-4 for a in steps], 0, 1e-5)
    hessian = [
        [at(mode + a + b) - at(mode + a - b) - at(mode - a + b) + at(mode - a - b) for a in steps]
        for b in steps
    ]
    close(found["se"][: 2 + slope], np.sqrt(np.diag(np.linalg.inv(hessian) * -4e-8)), 1e-5)


def test_it_mends_naive_bayes_on_repeated_columns():
    def repeated(rows):
        return np.tile(rows.to_numpy(), 12)

    base = bc.NaiveBayes().fit(repeated(X), y)
    mended = base.recalibrate(repeated(NEW), TRUTH)
    log_odds = base.decision_function(repeated(NEW))[:, None]
    peer = bc.LogisticRegression(method="mle").fit(log_odds, TRUTH)
    close(mended.predict_proba(repeated(NEW)), peer.predict_proba(log_odds), 1e-8)


@pytest.mark.parametrize(
    "base",
    [
        bc.LogisticRegression(),
        bc.LogisticRegression(method="laplace", **FEW_DRAWS),
        bc.QDA(method="exact", **FEW_DRAWS),
        one_vs_rest(method="laplace", **FEW_DRAWS),
    ],
    ids=["point", "laplace", "exact", "one-vs-rest"],
)
def test_it_decides_gives_intervals_and_saves(base, tmp_path):
    x, labels = blobs(3, 3, rows=400)
    mended = base.fit(x[:200], labels[:200]).recalibrate(x[200:], labels[200:])
    rows, p = x[200:220], mended.predict_proba(x[200:220])
    base.fit(x[:150], labels[:150])
    mended.save(tmp_path / "model.nc")
    for other in (mended, bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(mended))):
        close(other.predict_proba(rows), p, 1e-12)
        assert (other.decide(rows)["action"] == p.argmax(axis=1)).all()
        close(other.summary(), mended.summary())
        if not hasattr(base, "estimator") and base.method == "map":
            with pytest.warns(bc.BayesclfWarning, match="point estimate"):
                other.predict_interval(rows)
            continue
        close(other.predict_draws(rows).mean(["chain", "draw"]), p, 1e-6)
        interval = other.predict_interval(rows)
        close(interval["lower"], mended.predict_interval(rows)["lower"], 1e-12)
        assert ((interval["lower"] < p) & (p < interval["upper"])).all()


def test_intervals_narrow_with_the_new_rows():
    """With one feature, recalibration is a new fit, so must have that fit's intervals."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3_300, 1))
    labels = rng.random(3_300) < expit(np.where(np.arange(3_300) < 300, 1.5, 1) * x[:, 0] - 1)
    settings, at = {"method": "laplace", "draws": 500, "random_state": 0}, [[-1.0], [0.0], [1.0]]
    base = bc.LogisticRegression(**settings).fit(x[:300], labels[:300])
    refit = bc.LogisticRegression(**settings).fit(x[300:], labels[300:])
    mended = base.recalibrate(x[300:], labels[300:])
    spreads = [
        logit(own.predict_draws(at)[..., 1]).std(["chain", "draw"]) for own in (mended, refit)
    ]
    close(spreads[0] / spreads[1], 1, 0.1)


def test_a_prevalence_is_against_that_of_the_new_rows():
    mended = MLE.recalibrate(NEW, TRUTH)
    scores = mended.predict_log_proba(NEW) + np.log([0.9 * 332 / 223, 0.1 * 332 / 109])
    close(mended.predict_proba(NEW, {"No": 0.9, "Yes": 0.1}), softmax(scores, axis=1))


def test_a_classifier_from_elsewhere(tmp_path):
    mended = bc.Recalibrated(LogisticRegression(max_iter=1000).fit(X, y)).fit(NEW, TRUTH)
    close(mended.predict_proba(NEW)[:, 1].sum(), 109, 1e-7)
    with pytest.raises(bc.BayesclfError, match="Pickle it"):
        mended.save(tmp_path / "model.nc")


def test_cross_validation_refits_the_correction_alone():
    halves = np.arange(332).reshape(2, -1)
    found = cross_val_score(bc.Recalibrated(MLE), NEW, TRUTH, cv=[halves], scoring="neg_log_loss")
    mended = MLE.recalibrate(NEW[:166], TRUTH[:166])
    close(-found, log_loss(TRUTH[166:], mended.predict_proba(NEW[166:])))


def test_rows_that_give_no_correction():
    with refused("none of class 'Yes'"):
        MLE.recalibrate(NEW[TRUTH == "No"], TRUTH[TRUTH == "No"])
    with refused("separate the classes", "slope=False"):
        MLE.recalibrate(NEW, MLE.predict(NEW))
    with refused("True or False"):
        MLE.recalibrate(NEW, TRUTH, slope="no")
    with pytest.warns(bc.BayesclfWarning, match="reverse"):
        MLE.recalibrate(NEW, TRUTH.map({"No": "Yes", "Yes": "No"}))
    with pytest.warns(bc.BayesclfWarning, match="fitted to"):
        MLE.recalibrate(X, y)
    with pytest.raises(bc.BayesclfError, match="not fitted"):
        bc.LDA().recalibrate(NEW, TRUTH)


def test_a_damaged_correction_is_refused(tmp_path):
    MLE.recalibrate(NEW, TRUTH).save(path := tmp_path / "model.nc")
    archive = model_file.read(path)[0]
    archive.arrays["recalibration_parameters"][0] = np.nan
    model_file.write(path, archive, {})
    with refused("recalibration_parameters"):
        bc.load(path)
