"""Agreement with R 4.2.2 (glm, MASS, nnet) and with scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import (
    datasets,
    discriminant_analysis,
    linear_model,
    multiclass,
    naive_bayes,
    svm,
    tree,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from support import ENGINES, blobs, close, table

import bayesclf as bc

# p(Yes) for the first three rows of the Pima test set, and the errors on all 332
PIMA = {
    bc.LogisticRegression: ([0.76840394838929, 0.040305047854216, 0.025295037228907], 66),
    bc.LDA: ([0.80495038775502, 0.030170571659013, 0.017337493301145], 67),
    bc.QDA: ([0.85647140924102, 0.010683133523311, 0.0092393500640167], 78),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", PIMA)
def test_pima_matches_r(kind, engine):
    fitted = kind(method="mle", engine=engine).fit(*table("pima_train"))
    X, y = table("pima_test")
    close(fitted.predict_proba(X)[:3, 1], PIMA[kind][0], 1e-8)
    assert (fitted.predict(X) != y).sum() == PIMA[kind][1]


@pytest.mark.parametrize("engine", ENGINES)
def test_iris_softmax_matches_r(engine):
    X, y = table("iris")
    fitted = bc.LogisticRegression(method="mle", engine=engine).fit(X[["sepal_length"]], y)
    close(fitted.predict_proba(X)[33], [0.35336234520937, 0.52946072108576, 0.11717693370486], 1e-6)
    close((fitted.coef_ - fitted.coef_[0])[1:, 0], [4.8156911678606, 6.8463987020173], 1e-5)


@pytest.mark.parametrize("kind", [bc.QDA, bc.LDA, bc.NaiveBayes, bc.LogisticRegression])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_the_engines_agree_on_nearly_collinear_data(load, kind):
    X, y = load(return_X_y=True)
    close(kind(engine="pymc").fit(X, y).predict_proba(X), kind().fit(X, y).predict_proba(X), 1e-6)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (bc.LDA(method="mle"), discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")),
        (bc.NaiveBayes(method="mle"), naive_bayes.GaussianNB(var_smoothing=0)),
        (
            bc.LogisticRegression(method="mle"),
            linear_model.LogisticRegression(C=1e15, solver="newton-cg", tol=1e-10),
        ),
    ],
)
def test_maximum_likelihood_matches_scikit_learn(ours, theirs, classes):
    X, y = blobs(classes, 3, rows=200)
    close(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X), 1e-6)


def test_the_weak_logistic_prior_is_a_ridge_on_standardised_features():
    X, y = table("pima_train")
    z = (X - X.mean()) / X.std(ddof=0)
    ridge = linear_model.LogisticRegression(C=2.5**2, solver="newton-cg", tol=1e-10).fit(z, y)
    ours = bc.LogisticRegression(prior=bc.priors.Normal(intercept_scale=1e8)).fit(X, y)
    close(ours.predict_proba(X), ridge.predict_proba(z), 1e-7)


@pytest.mark.parametrize(
    ("family", "peer"),
    [("multinomial", naive_bayes.MultinomialNB), ("bernoulli", naive_bayes.BernoulliNB)],
)
def test_add_a_counting_matches_scikit_learn(family, peer):
    rng = np.random.default_rng(0)
    counts, y = rng.poisson(0.03, (80, 300)), rng.integers(3, size=80)
    X = sparse.csr_array(np.sign(counts) if family == "bernoulli" else counts)
    weights = rng.uniform(0.5, 2, 80)
    ours = bc.NaiveBayes(family, smoothing=0.5).fit(X, y, weights)
    close(ours.predict_proba(X), peer(alpha=0.5).fit(X, y, weights).predict_proba(X))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "binary",
    [
        linear_model.LogisticRegression(),
        tree.DecisionTreeClassifier(min_samples_leaf=20, random_state=0),
        svm.LinearSVC(),
    ],
)
def test_one_vs_rest_wraps_scikit_learn_classifiers(binary, classes):
    X, y = blobs(classes, 2, rows=90)
    ours, theirs = bc.OneVsRest(binary).fit(X, y), multiclass.OneVsRestClassifier(binary).fit(X, y)
    if hasattr(binary, "predict_proba"):
        close(ours.predict_proba(X), theirs.predict_proba(X))
    else:
        assert (ours.predict(X) == theirs.predict(X)).all()
        assert not hasattr(ours, "predict_proba")
        with pytest.raises(bc.BayesclfError, match="no probabilities"):
            ours.decide(X)
    with pytest.raises(bc.BayesclfError, match="has no posterior"):
        ours.summary()


def test_one_vs_rest_wraps_a_text_pipeline():
    documents, topics = ["red apple", "blue sea", "green grass"] * 3, ["fruit", "water", "lawn"] * 3
    fitted = bc.OneVsRest(make_pipeline(CountVectorizer(), bc.NaiveBayes("multinomial")))
    assert fitted.fit(documents, topics).predict(["the sea"]).tolist() == ["water"]
