import enum
import json
import os
import pickle
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from support import ALL, FIXTURES, GX, GY, Probit, blobs, close, mixed, refused, tolerant

import bayesclf as bc

FILES = sorted(FIXTURES.glob("format-*/*.nc"))


@pytest.fixture
def saved(tmp_path):
    bc.QDA().fit(*mixed()).save(tmp_path / "model.nc")
    return tmp_path / "model.nc"


def edited(path, change):
    """A copy of a model file, as another program would write it, with changed metadata."""
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        metadata = json.loads(tree.attrs["bayesclf"])
        tree.attrs["bayesclf"] = json.dumps(metadata | change)
        tree.to_netcdf(path.with_name("edited.nc"), engine="h5netcdf")
    return path.with_name("edited.nc")


def test_there_are_fixtures_of_every_model_from_both_stacks():
    assert len(FILES) >= 70
    assert Probit  # which the custom fixtures need to be defined


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.filterwarnings("ignore:.*rest on only 16 draws")
def test_released_files_open_whole(path):
    record = json.loads(path.with_name("expected.json").read_text())
    expected, loaded = record["models"][path.stem], bc.load(path)
    assert loaded.classes_.tolist() == expected["classes"]
    close(loaded.predict_proba(pd.DataFrame(record["rows"])), expected["proba"], 1e-12)
    assert loaded.summary()["mean"].to_dict() == pytest.approx(expected["means"], rel=1e-10)
    assert loaded.prior_summary()
    if "training" in expected:
        close(bc.out_of_sample(loaded, *expected["training"])["elpd"].sum(), expected["elpd"])
    for name, values in az.from_netcdf(path)["posterior"].data_vars.items():
        close(loaded.idata_["posterior"][name], values, 1e-9)
    if "after_30_rows_again" in expected:
        rows, labels = expected["training"]
        loaded.partial_fit(pd.DataFrame(rows)[:30], labels[:30])
        close(loaded.predict_proba(record["rows"]), expected["after_30_rows_again"], 1e-10)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/recalibrated.netcdf")))
@pytest.mark.filterwarnings("ignore:The uncertainty of")
def test_released_recalibrations_open_whole(path):
    record, loaded = json.loads(path.with_name("expected.json").read_text()), bc.load(path)
    rows, expected = pd.DataFrame(record["rows"]), record["recalibrated"]
    close(loaded.predict_proba(rows), expected["proba"], 1e-12)
    close(loaded.predict_interval(rows)["lower"], expected["lower"], 1e-7)


@pytest.mark.filterwarnings("ignore:The uncertainty of")
def test_a_format_1_posterior_gains_intervals_and_keeps_its_prior():
    path = FILES[0].with_name("logistic.nc")
    rows = json.loads(path.with_name("expected.json").read_text())["rows"]
    loaded = bc.load(path)
    close(loaded.predict_draws(rows).mean(("chain", "draw")), loaded.predict_proba(rows))
    with pytest.warns(bc.BayesclfWarning, match="cannot confirm|unreliable"):
        bc.out_of_sample(loaded, rows, [False, True, True, False], max_refits=0)
    assert bc.load(path.with_name("lda.nc")).prior_ == bc.priors.NormalInverseWishart()


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize(
    "labels", [("é", "a/b", "=c"), (5, 1, 3), (True, False, True), (1.0, 2.0, 0.0)]
)
def test_a_round_trip_keeps_everything(make, labels, tmp_path):
    X, y = mixed(missing=0.1)
    y = pd.Series(y).map(dict(zip("pqr", labels, strict=True)))
    fitted = tolerant(make, random_state=4).fit(X, y)
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert repr(loaded) == repr(fitted)
    assert loaded.classes_.dtype == fitted.classes_.dtype
    assert loaded.prior_summary() == fitted.prior_summary()
    xr.testing.assert_identical(loaded.params_, fitted.params_)
    shares = np.arange(1, len(set(labels)) + 1) / sum(range(len(set(labels)) + 1))
    pd.testing.assert_frame_equal(
        loaded.decide(X, prevalence=shares), fitted.decide(X, prevalence=shares), check_exact=True
    )


@pytest.mark.parametrize(
    "classifier",
    [
        bc.QDA(method="exact"),
        bc.NaiveBayes(method="exact"),
        bc.LogisticRegression(method="laplace", random_state=0),
        bc.OneVsRest(bc.LDA(method="exact")),
    ],
)
def test_a_posterior_keeps_its_uncertainty_and_its_verdict(classifier, tmp_path):
    X, y = mixed()
    classifier.fit(X, y).save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    xr.testing.assert_allclose(loaded.predict_interval(X), classifier.predict_interval(X))
    xr.testing.assert_allclose(*(bc.out_of_sample(each, X, y) for each in (loaded, classifier)))
    assert loaded.diagnose() == classifier.diagnose()
    assert getattr(loaded, "log_evidence_", None) == getattr(classifier, "log_evidence_", None)
    with refused("not the rows"):
        bc.out_of_sample(loaded, X[1:], y[1:])


def test_an_unused_infinite_category(tmp_path):
    X = pd.DataFrame({"grade": pd.Categorical([1, 1, 2, 2], [1, 2, np.inf])})
    bc.NaiveBayes().fit(X, GY).save(tmp_path / "model.nc")
    assert bc.load(tmp_path / "model.nc").predict(X).tolist() == list("aabb")


def test_labels_of_unusual_string_types(tmp_path):
    grade = enum.Enum("Grade", {"A": "a", "B": "b"}, type=str)
    for y in (GY.astype("T"), [grade(label) for label in GY]):
        bc.LDA().fit(GX, y).save(tmp_path / "model.nc")
        assert bc.load(tmp_path / "model.nc").predict(GX).tolist() == list("aabb")


def test_a_newer_version_is_named_whatever_the_checksum(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"format_version": 5', b'"format_version": 7'))
    with refused("model.nc", "format version 7", "Upgrade"):
        bc.load(saved)


def test_settings_survive_and_refit(tmp_path):
    X, y = blobs(2, 2)
    prior = bc.priors.NormalInverseWishart(covariance_rows=9)
    fitted = bc.NaiveBayes({1: "gaussian"}, np.float64(0.5), prior=prior).fit(X, y)
    fitted.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert loaded.get_params() == fitted.get_params()
    close(loaded.fit(X, y).predict_proba(X), fitted.predict_proba(X), 0)


@pytest.mark.parametrize("keep", ["file", "pickle and file"])
@pytest.mark.parametrize(
    ("classifier", "changes"),
    [
        (bc.RobustDiscriminant(), {"shared": True, "df": 3}),
        (bc.QDA(method="exact"), {"method": "mle", "prior": "flat", "draws": 5}),
        (bc.NaiveBayes(), {"families": "poisson", "smoothing": 9}),
        (bc.MultilevelLogisticRegression("colour"), {"group": "owner", "group_sd": 2}),
        (bc.OneVsRest(bc.LogisticRegression()), {"estimator__prior": "flat"}),
    ],
)
def test_a_file_has_the_settings_of_the_fit(classifier, changes, keep, tmp_path):
    X, y = mixed()
    changed = clone(classifier).fit(X, y).set_params(**changes)
    if keep != "file":
        changed = pickle.loads(pickle.dumps(changed))
        assert changes.items() <= changed.get_params().items()
    changed.save(tmp_path / "model.nc")
    loaded = bc.load(tmp_path / "model.nc")
    assert repr(loaded) == repr(classifier)
    close(clone(loaded).fit(X, y).predict_proba(X), changed.predict_proba(X))


def test_a_mapping_that_changes_after_the_fit_does_not_reach_the_file(tmp_path):
    fitted = bc.NaiveBayes({"height": "gaussian"}).fit(*mixed())
    fitted.families["height"] = "poisson"
    fitted.save(tmp_path / "model.nc")
    assert bc.load(tmp_path / "model.nc").families == {"height": "gaussian"}


def test_missing_takes_effect_without_a_refit_so_is_saved_as_it_stands(tmp_path):
    fitted = bc.LogisticRegression().fit(GX, GY).set_params(missing="impute")
    fitted.save(tmp_path / "model.nc")
    for classifier in (fitted, bc.load(tmp_path / "model.nc")):
        close(classifier.predict_proba([[np.nan]]), fitted.predict_proba([[GX.mean()]]))


def test_a_new_process_predicts_the_same_without_pymc(tmp_path):
    X, y = blobs(3, 2)
    np.save(tmp_path / "X.npy", X)
    models = [make().fit(X, y) for make in ALL]
    for number, model in enumerate(models):
        model.save(tmp_path / f"{number}.nc")
    script = (
        "import sys, numpy as np, bayesclf as bc\n"
        "np.save('p.npy', [bc.load(f'{n}.nc').predict_proba(np.load('X.npy')) for n in range(5)])\n"
        "assert not {'pymc', 'pytensor', 'nutpie', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "p.npy"), [model.predict_proba(X) for model in models])


@pytest.mark.filterwarnings("ignore:Column 'patient'")
def test_no_training_rows_are_stored(tmp_path):
    sizes = []
    for rows in (90, 9000):
        X, y = mixed(rows=rows)
        bc.QDA().fit(X.assign(patient=[f"secret{i}" for i in range(rows)]), y).save(tmp_path / "m")
        content = (tmp_path / "m").read_bytes()
        assert b"secret" not in content
        sizes.append(len(content))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("kept", [10, 5_000, -1_000, -1])
def test_a_truncated_file(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with refused("model.nc", "truncated"):
        bc.load(saved)


def test_a_changed_bit(saved):
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= 1
    saved.write_bytes(content)
    with refused("model.nc", "checksum"):
        bc.load(saved)


def test_foreign_files(tmp_path):
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(tmp_path / "weather.nc", engine="h5netcdf")
    (tmp_path / "table.csv").write_text("a,b\n")
    (tmp_path / "empty.nc").touch()
    for name in ("weather.nc", "table.csv", "empty.nc"):
        with refused(name, "not a bayesclf model"):
            bc.load(tmp_path / name)
    with refused("wether.nc", "Did you mean 'weather.nc'"):
        bc.load(tmp_path / "wether.nc")


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"format_version": 6}, "newer bayesclf"),
        ({"model": "antigravity"}, "damaged"),
        ({"prior": {"kind": "antigravity.fly"}}, "damaged"),
        ({"classes": ["p", "q"]}, "do not fit"),
    ],
)
def test_metadata_that_cannot_be_honoured(saved, change, phrase):
    with pytest.warns(bc.BayesclfWarning, match="no checksum"):
        assert bc.load(edited(saved, {})).classes_.tolist() == list("pqr")
    with refused("edited.nc", phrase):
        bc.load(edited(saved, change))
    assert "antigravity" not in sys.modules


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with refused("model.nc", "No space"):
        bc.LDA().fit(GX, GY).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_foreign_classifier_cannot_be_saved(tmp_path):
    with pytest.raises(bc.BayesclfError, match="Wrap one of bayesclf's"):
        bc.OneVsRest(LogisticRegression()).fit(GX, GY).save(tmp_path / "model.nc")


@pytest.mark.parametrize(
    ("classifier", "columns"),
    [
        (bc.QDA(method="exact"), 20),
        (bc.LDA(method="exact"), 15),
        (bc.NaiveBayes(method="exact"), 60),
        (bc.OneVsRest(bc.QDA(method="exact")), 6),
    ],
)
def test_an_exact_posterior_saves_small_and_loses_no_draws(classifier, columns, tmp_path):
    X, y = blobs(3, columns, rows=300)
    fitted = clone(classifier).fit(X, y)
    fitted.save(path := tmp_path / "model.nc")
    assert path.stat().st_size < 4e6
    drawn, loaded = fitted.idata_["posterior"], bc.load(path)
    assert (drawn.sizes["chain"], drawn.sizes["draw"]) == (4, 1000)
    assert len(pickle.dumps(fitted)) < 2e6
    for_arviz = az.from_netcdf(path)["posterior"]
    assert for_arviz.sizes["chain"] * for_arviz.sizes["draw"] >= 150
    for name, values in drawn.data_vars.items():
        close(loaded.idata_["posterior"][name], values, 0)
        close(for_arviz[name], values[:, : for_arviz.sizes["draw"]], 1e-9)
    close(loaded.predict_proba(X), fitted.predict_proba(X), 0)


def test_arviz_gets_draws_of_a_posterior_that_is_too_large_to_draw_whole(tmp_path):
    X, y = blobs(2, 20, rows=2000)
    fitted = bc.QDA(method="exact", draws=10**6, random_state=0).fit(X, y)
    fitted.save(path := tmp_path / "model.nc")
    assert path.stat().st_size < 4e6
    means = az.from_netcdf(path)["posterior"]["mean"].sel({"class": 0})
    error = X[y == 0].std(axis=0) / np.sqrt(1000)
    close((means.mean(("chain", "draw")) - X[y == 0].mean(axis=0)) / error, 0, 0.25)
    close(means.std(("chain", "draw")) / error, 1, 0.2)
