"""The extension point, through the guide's own probit model."""

import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from support import Probit, blobs, close, mixed, refused, table

import bayesclf as bc


class Softmax(bc.CustomModel):
    """The package's own model again, with a deterministic that has a value for each row."""

    linear = ("bias", "weights")

    def build(self, x, y, classes):
        bias = pm.Normal("bias", 0, 5 / np.sqrt(2), dims="class")
        weights = pm.Normal("weights", 0, 2.5 / np.sqrt(2), dims=("class", "input"))
        p = pm.Deterministic("p", pm.math.softmax(bias + pm.math.dot(x, weights.T), axis=1))
        pm.Categorical("y", p, observed=y)

    def log_scores(self, draws, x):
        return draws["bias"][:, None] + x @ draws["weights"].mT


class Round(bc.CustomModel):
    generative = True

    def build(self, x, y, classes):
        pm.Categorical("y", pm.Dirichlet("class_prior", np.ones(classes), dims="class"), observed=y)
        pm.Normal("x", pm.Normal("centre", dims=("class", "input"))[y], observed=x)

    def log_scores(self, draws, x):
        density = stats.norm.logpdf(x[:, None], draws["centre"][:, None]).sum(axis=-1)
        return np.log(draws["class_prior"])[:, None] + density


def test_the_probit_mode_is_scipys_in_the_users_units():
    X, y = table("pima_train")
    z, sign = ((X - X.mean()) / X.std(ddof=0)).to_numpy(), np.where(y == "Yes", 1, -1)

    def loss(w):
        return (
            w[0] ** 2 / 18 + w[1:] @ w[1:] / 4.5 - special.log_ndtr(sign * (w[0] + z @ w[1:])).sum()
        )

    w, fitted = optimize.minimize(loss, np.zeros(8)).x, bc.CustomClassifier(Probit()).fit(X, y)
    margin = fitted.params_["intercept"].item() + X.to_numpy() @ fitted.params_["coef"].to_numpy()
    close(margin, w[0] + z @ w[1:], 1e-5)
    close(fitted.predict_proba(X)[:, 1], special.ndtr(margin))


def test_a_copy_of_softmax_regression_fits_the_same_with_text_gaps_and_weights():
    (X, y), weights = mixed(missing=0.1), np.arange(90) % 4 / 2
    own = bc.CustomClassifier(Softmax(), missing="impute").fit(X, y, weights)
    expected = bc.LogisticRegression(missing="impute").fit(X, y, weights)
    close(own.predict_proba(X), expected.predict_proba(X), 1e-6)
    close(own.params_["coef"], expected.coef_, 1e-5)
    assert set(own.params_) == {"coef", "intercept"}


class Transposed(Softmax):
    dims = ("input", "class")

    def build(self, x, y, classes):
        bias = pm.Normal("bias", 0, 5 / np.sqrt(2), dims="class")
        shape = (x.shape[1], classes)
        weights = pm.Normal("weights", 0, 2.5 / np.sqrt(2), dims=self.dims, shape=shape)
        pm.Categorical("y", logit_p=bias + pm.math.dot(x, weights), observed=y)

    def log_scores(self, draws, x):
        return draws["bias"][:, None] + x @ draws["weights"]


@pytest.mark.parametrize("features", [2, 3])
def test_slopes_may_have_the_inputs_first_if_they_say_so(features):
    X, y = blobs(3, features)
    fitted, own = bc.CustomClassifier(Transposed()).fit(X, y), bc.LogisticRegression().fit(X, y)
    close(fitted.params_["coef"], own.coef_, 1e-5)
    assert fitted.pymc_model(X, y)["coef"].eval().shape == (3, features)
    with refused('dim "input"'):
        bc.CustomClassifier(type("Unnamed", (Transposed,), {"dims": None})()).fit(X, y)


class Parabola(bc.CustomModel):
    def build(self, x, y, classes):
        pm.modelcontext(None).add_coord("term", ["level", "bend"])
        coef = pm.Normal("coef", dims="term")
        pm.Bernoulli("y", logit_p=coef[0] + coef[1] * x[:, 0] ** 2, observed=y)

    def log_scores(self, draws, x):
        return (draws["coef"] @ [np.ones(len(x)), x[:, 0] ** 2])[..., None] * [0, 1]


def test_it_may_add_dims_of_its_own(tmp_path):
    X, y = blobs(3, 2)
    fitted = bc.OneVsRest(bc.CustomClassifier(Parabola())).fit(X, y)
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert loaded.params_["term"].values.tolist() == ["level", "bend"]
    assert len(fitted.pymc_model(X, y).free_RVs) == 3
    assert bc.plots.forest(loaded).get_xlabel() == "coef"
    with refused("in your own units"):
        bc.plots.forest(loaded, scale_by=X)


def test_a_generative_model_averages_the_joint_density():
    X, y = blobs(2, 1, rows=12)
    z = ((X - X.mean()) / X.std())[:, 0]
    joint = [stats.norm.pdf(z, z[y == k].sum() / 7, np.sqrt(8 / 7)) for k in (0, 1)]
    fitted = bc.CustomClassifier(Round(), method="laplace", random_state=0).fit(X, y)
    close(fitted.predict_proba(X)[:, 1], joint[1] / np.sum(joint, axis=0), 0.015)
    assert "x_and_y" in fitted.to_arviz(X, y)["log_likelihood"]
    assert fitted.summary().index[-1] == "centre[1, x0]"


def test_a_posterior_gets_everything(tmp_path):
    import matplotlib.pyplot as plt

    X, y = table("pima_train")
    fitted = bc.CustomClassifier(Probit(scale=1), method="laplace", random_state=0).fit(X, y)
    logit = bc.LogisticRegression(method="laplace", random_state=0).fit(X, y)
    assert bc.compare({"probit": fitted, "logit": logit}, X, y)["elpd_diff"].min() > -1
    assert fitted.to_arviz(X, y, random_state=0)["prior"]["coef"].sel(
        feature="glu"
    ).std() == pytest.approx(1 / X["glu"].std(), rel=0.05)
    for ax in (bc.plots.regions(fitted, X, y), bc.plots.forest(fitted, scale_by=X)):
        assert ax.has_data()
    plt.close("all")
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert loaded.model == Probit(scale=1)
    assert loaded.prior_summary() == fitted.prior_summary()
    assert loaded.decide(X, uncertainty=True).equals(fitted.decide(X, uncertainty=True))
    close(clone(loaded).fit(X, y).predict_proba(X), fitted.predict_proba(X))


def test_one_vs_rest_wraps_it(tmp_path):
    X, y = blobs(3, 2)
    fitted = bc.OneVsRest(bc.CustomClassifier(Probit())).fit(X, y)
    fitted.save(tmp_path / "model.nc")
    close(bc.load(tmp_path / "model.nc").raw_scores(X), fitted.raw_scores(X))
    assert "2::weights" in fitted.pymc_model(X, y).named_vars


def test_a_file_needs_the_same_code(tmp_path, monkeypatch):
    bc.CustomClassifier(Probit()).fit(*blobs(2, 2)).save(path := tmp_path / "model.nc")
    ran = subprocess.run(
        [sys.executable, "-m", "bayesclf", "predict", path, path], capture_output=True, text=True
    )
    assert "Define or import that class" in ran.stderr
    scores = Probit.log_scores
    monkeypatch.setattr(Probit, "log_scores", lambda *given: 2 * scores(*given))
    with refused("no longer scores"):
        bc.load(path)


def probit_but(**members):
    return type("Faulty", (Probit,), members)()


def _latent(self, x, y, classes):
    pm.Bernoulli("y", logit_p=pm.Normal("noise", shape=len(y)), observed=y)


def _own_model(self, x, y, classes):
    with pm.Model(model=None):
        pm.Bernoulli("y", logit_p=pm.Normal("bias"), observed=y)


def _prior_on_rows(self, x, y, classes):
    Probit.build(self, x, y, classes)
    pm.Potential("pull", -len(y) * pm.modelcontext(None)["weights"][0] ** 2)


@pytest.mark.parametrize(
    ("members", "phrase"),
    [
        ({"log_scores": lambda *given: Probit.log_scores(*given)[..., ::-1]}, "does not match"),
        ({"log_scores": lambda *given: Probit.log_scores(*given)[0]}, "(draw, row, class)"),
        ({"log_scores": lambda *given: Probit.log_scores(*given) * np.nan}, "gave NaN"),
        ({"build": _latent}, "for each row"),
        ({"build": _own_model}, "Do not open"),
        ({"build": lambda *given: (Probit.build(*given), pm.Normal("draw"))}, "another name"),
        ({"build": _prior_on_rows}, "weight of 2"),
        ({"linear": ("weights", "bias")}, "linear must name"),
        ({"generative": True}, "class_prior"),
    ],
)
def test_check_model_names_the_fault(members, phrase):
    with pytest.raises(AssertionError) as caught:
        bc.testing.check_model(probit_but(**members), sample=False)
    assert phrase in str(caught.value)


def test_check_model_takes_the_users_rows():
    assert bc.testing.check_model(Softmax(), *mixed(missing=0.1), sample=False) is None


@pytest.mark.nuts
@pytest.mark.filterwarnings("ignore:A normal density fits the categories")
def test_a_report_takes_the_newer_models_and_priors(tmp_path):
    X, y = table("pima_train")
    data = X[["glu", "bmi"]].assign(clinic=np.array(list("abcd"))[np.arange(200) % 4], type=y)
    shares = bc.priors.Dirichlet({"No": 3, "Yes": 2})
    models = {
        "robust": bc.RobustDiscriminant(),
        "groups": bc.MultilevelLogisticRegression(
            "clinic", prior=bc.priors.Normal(coef={"glu": (0, 1)})
        ),
        "given": bc.LDA(prior=bc.priors.NormalInverseWishart(mean={"glu": 99}, class_prior=shares)),
    }
    assert not bc.report(data, "type", models=models, notebook=tmp_path / "report.ipynb").failures
    own = {"probit": bc.CustomClassifier(Probit(), method="laplace")}
    page = bc.report(data, "type", models=own).html
    assert "probit" in page
    assert "is not available" not in page
    with refused("notebook"):
        bc.report(data, "type", models=own, notebook=tmp_path / "other.ipynb")


def test_its_coefficients_are_not_called_log_odds():
    axes = bc.plots.forest(bc.CustomClassifier(Probit()).fit(*blobs(2, 2)))
    assert axes.get_xlabel() == "linear score, per unit"


def test_a_fit_refuses_what_would_mislead():
    def build(self, x, y, classes):
        pm.Normal("coef")
        Probit.build(self, x, y, classes)

    with refused("variable 'coef' must have another name"):
        bc.CustomClassifier(probit_but(build=build)).fit(*blobs(2, 2))
    with refused("does not match"):
        bc.CustomClassifier(type("Unmarked", (Round,), {"generative": False})()).fit(*blobs(2, 2))
    with refused("(draw, row, class)"):
        bc.CustomClassifier(Probit()).fit(*blobs(3, 2))
    with refused("an instance"):
        bc.CustomClassifier(Probit).fit(*blobs(2, 2))


@pytest.mark.nuts
@pytest.mark.parametrize(("model", "classes"), [(Probit(), 2), (Round(), 3)])
def test_check_model_passes_sound_models(model, classes):
    assert bc.testing.check_model(model, classes=classes) is None


def test_basis_functions_in_a_pipeline_find_a_ring():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = 2 * (np.square(X).sum(axis=1) - 1.5) + rng.logistic(size=600) > 0
    last = bc.LogisticRegression(method="laplace", random_state=0)
    curved = make_pipeline(PolynomialFeatures(2), last).fit(X, y)
    phi = curved[:-1].transform([[0, 0], [1.5**0.5, 0], [0, -3]])
    assert curved[-1].decide(phi)["action"].tolist()[::2] == [False, True]
    edge = curved[-1].predict_interval(phi, 0.99).isel({"row": 1, "class": 1})
    assert edge["lower"] < 0.5 < edge["upper"]
