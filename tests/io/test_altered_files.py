"""A model file without its checksum: warned of, and refused if no fit could have given it."""

import io
import json

import h5py
import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, GX, GY, Probit, close, refused

import bayesclf as bc

pytestmark = pytest.mark.slow

RELEASED = FIXTURES / "format-3-pymc6"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def altered(tmp_path):
    """Copy a file without its checksum, with one array or some metadata changed."""

    def copy(model, array=None, change=None, folder=RELEASED, **metadata):
        content = io.BytesIO((folder / f"{model}.nc").read_bytes()[:-80])
        with h5py.File(content, "r+") as file:
            stored = json.loads(file.attrs["bayesclf"])
            for key, value in metadata.items():
                stored[key] = stored[key] | value if isinstance(value, dict) else value
            file.attrs["bayesclf"] = json.dumps(stored)
            if array:
                values = file["bayesclf"][array][()]
                del file["bayesclf"][array]
                if change:
                    file["bayesclf"][array] = change(values)
        (tmp_path / "altered.nc").write_bytes(content.getvalue())
        return tmp_path / "altered.nc"

    return copy


def last(value):
    """A change to the last number alone."""

    def change(values):
        values = np.array(values, dtype=np.result_type(values, value))
        values.flat[-1] = value
        return values

    return change


def indefinite(matrices):
    """Symmetric, and with the same positive diagonal."""
    matrices = matrices.copy()
    matrices[..., 0, 1] = matrices[..., 1, 0] = matrices[..., 0, 0] + matrices[..., 1, 1]
    return matrices


def doubled(values):
    return 2 * values


@pytest.mark.parametrize("model", EXPECTED["models"])
def test_a_file_without_its_checksum_loads_with_a_warning(altered, model):
    assert Probit  # which the custom model needs to be defined
    with pytest.warns(bc.BayesclfWarning, match="altered.nc has no checksum"):
        loaded = bc.load(altered(model))
    close(loaded.predict_proba(pd.DataFrame(EXPECTED["rows"])), EXPECTED["models"][model]["proba"])


def test_the_command_line_warns_too(altered, command, tmp_path):
    pd.DataFrame(EXPECTED["rows"]).to_csv(tmp_path / "rows.csv", index=False)
    status, _, errors = command("predict", altered("lda"), tmp_path / "rows.csv")
    assert (status, "has no checksum" in errors) == (0, True)


@pytest.mark.parametrize(
    ("model", "array", "change", "phrase"),
    [
        ("lda", "m0_draws_precision", np.negative, "positive definite"),
        ("qda", "m0_draws_precision", indefinite, "positive definite"),
        ("qda-exact", "m0_draws_precision", last(0.0), "positive definite"),
        ("robust", "m0_draws_precision", np.triu, "symmetric"),
        ("lda", "m0_draws_class_prior", doubled, "sum to 1"),
        ("lda", "m0_draws_class_prior", lambda p: p + np.array([1, -1, 0]), "probabilities"),
        ("lda", "m0_draws_mu", last(np.nan), "finite"),
        ("lda", "m0_draws_mu", lambda mu: mu.astype("S9"), "numbers"),
        ("lda", "m0_draws_mu", lambda mu: mu + 1j, "numbers"),
        ("lda", "m0_draws_mu", lambda mu: mu[..., 1:], "shape"),
        ("qda", "m0_draws_mu", lambda mu: mu[:, 1:], "shape"),
        ("lda", "m0_draws_mu", None, "missing"),
        ("lda", "m0_state_scale", np.negative, "0 or more"),
        ("lda", "m0_state_scale", last(np.inf), "finite"),
        ("lda", "m0_state_centre", last(np.nan), "finite"),
        ("lda", "m0_state_centre", lambda centre: np.tile(centre, 2), "shape"),
        ("lda", "m0_state_scale", lambda scale: scale[1:], "shape"),
        ("lda", "m0_state_coded_columns", last(99), "different columns"),
        ("lda", "m0_state_coded_columns", None, "missing"),
        ("logistic", "m0_stats_diverging", None, "missing"),
        ("lda", "m0_state_spread", np.negative, "above 0"),
        ("lda", "m0_state_coded_columns", last(-1), "different columns"),
        ("lda", "m0_state_coded_columns", last(0), "different columns"),
        ("lda", "m0_state_shares", doubled, "sum to 1"),
        ("lda", "m0_state_shares", lambda _: np.ones(1), "shape"),
        ("lda-given", "m0_state_alpha", np.negative, "above 0"),
        ("lda-given", "m0_state_guess", indefinite, "positive definite"),
        ("lda-given", "m0_state_guess", lambda guess: guess[:, 1:, 1:], "shape"),
        ("robust", "m0_draws_df", last(-3.0), "above 0"),
        ("robust", "m0_state_df", last(-3.0), "0 or more"),
        ("naive-bayes", "m0_draws_tau", last(0.0), "above 0"),
        ("naive-bayes", "m0_draws_bernoulli_probability", last(1.5), "between 0 and 1"),
        ("naive-bayes", "m0_draws_level_probability", last(0.999), "sum to 1"),
        ("naive-bayes", "m0_draws_multinomial_probability", doubled, "sum to 1"),
        ("naive-bayes", "m0_draws_poisson_rate", np.negative, "0 or more"),
        ("naive-bayes", "m0_state_smoothing", np.negative, "0 or more"),
        ("naive-bayes", "m0_state_poisson_mean", last(0.0), "above 0"),
        ("naive-bayes", "m0_state_poisson_columns", last(0), "different columns"),
        ("naive-bayes", "m0_summary_sizes", np.negative, "0 or more"),
        ("naive-bayes", "m0_summary_squares", np.negative, "0 or more"),
        ("naive-bayes", "m0_summary_low", last(1e9), "at most"),
        ("naive-bayes", "m0_summary_rough", lambda means: means[1:], "shape"),
        ("naive-bayes-exact", "m0_tally_squares", last(-0.1), "negative variance"),
        ("naive-bayes-exact", "m0_tally_level", np.negative, "counts"),
        ("naive-bayes-exact", "m0_tally_bernoulli_feature", np.flipud, "up to their chances"),
        ("naive-bayes-exact", "m0_tally_poisson_feature", last(-0.1), "0 or more"),
        ("qda-exact", "m0_tally_squares", indefinite, "negative variance"),
        ("qda-exact", "m0_tally_class_sizes", last(-0.1), "0 or more"),
        ("qda-exact", "m0_tally_counts", last(-0.1), "0 or more"),
        ("qda-exact", "m0_tally_means", lambda means: means[:1], "shape"),
        ("qda-exact", "m0_state_sample", last(-1), "0 or more"),
        ("qda-exact", "m0_summary_scatter", np.negative, "negative variance"),
        ("one-vs-rest-exact", "m2_tally_squares", np.negative, "negative variance"),
        ("one-vs-rest", "shares", doubled, "sum to 1"),
        ("one-vs-rest", "m1_draws_bias", last(np.inf), "finite"),
        ("logistic", "m0_draws_weights", last(np.nan), "finite"),
        ("logistic", "m0_stats_energy", lambda energy: energy[:1], "shape"),
        ("logistic", "m0_state_fingerprint", lambda sums: sums[1:], "shape"),
        ("logistic-laplace", "m0_stats_ess", np.negative, "above 0"),
        ("horseshoe", "m0_draws_global_scale", np.negative, "0 or more"),
        ("multilevel", "m0_draws_group_sd", np.negative, "0 or more"),
        ("multilevel-map", "m0_state_grouping", lambda own: own * [1, 1, -1, 1], "two scales"),
        ("custom", "m0_draws_weights", last(np.nan), "finite"),
    ],
)
def test_impossible_numbers_are_refused_by_name(altered, model, array, change, phrase):
    with refused("altered.nc", "damaged", array, phrase):
        bc.load(altered(model, array, change))


@pytest.mark.parametrize(
    ("change", "phrase"), [(np.negative, "must be"), (lambda v: v[..., :1], "shape")]
)
@pytest.mark.parametrize(
    ("make", "array"),
    [
        (bc.LogisticRegression, "m0_state_learnt_scales"),
        (bc.NaiveBayes, "m0_state_level_smoothing"),
    ],
)
def test_what_pools_many_levels(altered, tmp_path, make, array, change, phrase):
    X = pd.DataFrame({"shop": [f"shop {row % 15}" for row in range(300)]})
    make().fit(X, np.arange(300) % 2).save(tmp_path / "pooled.nc")
    with refused("altered.nc", array, phrase):
        bc.load(altered("pooled", array, change, folder=tmp_path))


def test_a_model_that_has_lost_a_term(altered):
    with refused("altered.nc", "no use for", "m0_draws_effect"):
        bc.load(altered("multilevel-map", "m0_state_grouping"))


def test_a_singular_precision(altered):
    with refused("altered.nc", "not positive definite"):
        bc.load(altered("lda", "m0_draws_precision", np.ones_like))


@pytest.mark.parametrize(
    ("metadata", "phrase"),
    [
        ({"classes": ["low", "low", "mid"]}, "different labels"),
        ({"class_dtype": "<U1"}, "stated type"),
        ({"schema": {"names": list("abcdefa")}}, "a name each"),
        ({"schema": {"names": list("abc")}}, "a name each"),
        ({"schema": {"levels": [[1, ["a", "a", "b"]]]}}, "different labels"),
        ({"settings": {"draws": -1}}, "draws=-1"),
        ({"prior": {"covariance_rows": -5}}, "covariance_rows"),
        ({"reading": {"missing": "NA"}}, "list of text"),
    ],
)
def test_impossible_metadata(altered, metadata, phrase):
    with refused("altered.nc", "damaged", phrase):
        bc.load(altered("lda", **metadata))


def test_a_model_that_would_not_load_does_not_replace_a_file(tmp_path):
    fitted = bc.LDA().fit(GX, GY)
    fitted.save(path := tmp_path / "model.nc")
    before = path.read_bytes()
    fitted._fit.posterior.parameters["mu"][:] = np.nan
    with refused("cannot be saved", "finite"):
        fitted.save(path)
    assert path.read_bytes() == before
