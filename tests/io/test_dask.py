"""Rows that Dask holds give the fit in memory, on threads and on real worker processes."""

import os
import signal
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from sklearn.base import clone
from speed.passes import fit_and_passes
from support import blobs, close, mixed, one_vs_rest, refused

import bayesclf as bc
from bayesclf._data.streaming import pilot

pytestmark = pytest.mark.slow

LAPLACE = {"method": "laplace", "random_state": 0}
CLASSIFIERS = {
    "qda": bc.QDA(),
    "qda exact": bc.QDA(method="exact", random_state=0),
    "lda mle": bc.LDA(method="mle"),
    "naive bayes": bc.NaiveBayes(method="exact", random_state=0),
    "logistic": bc.LogisticRegression(),
    "logistic mle": bc.LogisticRegression(method="mle"),
    "logistic laplace": bc.LogisticRegression(**LAPLACE),
    "firth": bc.LogisticRegression(prior=bc.priors.Jeffreys()),
    "student": bc.LogisticRegression(prior=bc.priors.StudentT(scale=0.5), **LAPLACE),
    "one-vs-rest": one_vs_rest(),
    "one-vs-rest lda": bc.OneVsRest(bc.LDA()),
    "one-vs-rest qda": bc.OneVsRest(bc.QDA(method="mle")),
    "one-vs-rest naive bayes": bc.OneVsRest(bc.NaiveBayes()),
}
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)


def sorted_table(classes=3, rows=600, missing=0.0):
    """In an order that leaves most parts without some class and some level."""
    X, y = mixed(classes, rows, missing=missing)
    frame = X.assign(label=y, weight_=np.arange(rows) % 3).sort_values(["label", "colour"])
    return frame.reset_index(drop=True)


def split(frame):
    return frame.drop(columns=["label", "weight_"]), frame["label"], frame["weight_"]


def assert_same(found, expected, X):
    close(found.predict_proba(X), expected.predict_proba(X), 1e-6)
    xr.testing.assert_allclose(found.params_, expected.params_, rtol=1e-6, atol=1e-6)


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address=None, **options) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected


@every_classifier
@pytest.mark.parametrize("classes", [2, 3])
def test_a_frame_on_two_worker_processes(name, classes, client):
    frame = sorted_table(classes)
    parts = split(dd.from_pandas(frame, npartitions=11))
    found, expected = (
        clone(CLASSIFIERS[name]).fit(*parts),
        clone(CLASSIFIERS[name]).fit(*split(frame)),
    )
    assert_same(found, expected, frame)
    close(found.predict_proba(parts[0]).compute(), expected.predict_proba(frame), 1e-6)


@every_classifier
def test_an_array_on_the_local_scheduler(name):
    X, y = blobs(3, 4, rows=500)
    rows = da.from_array(X, chunks=(70, 3))
    expected = clone(CLASSIFIERS[name]).fit(X, y)
    assert_same(clone(CLASSIFIERS[name]).fit(rows, da.from_array(y, chunks=123)), expected, X)


@pytest.mark.parametrize("name", ["qda exact", "logistic mle", "logistic laplace"])
def test_a_worker_may_die_in_the_middle_of_a_fit(name, client, tmp_path):
    X, y = blobs(3, 4, rows=800)
    # The sixth part blocks on this visit, which for logistic regression is a step of Newton's.
    fatal_visit = 1 if name.startswith("qda") else 3

    def read(number):
        (tmp_path / f"{number}-{uuid.uuid4().hex}").touch()
        if number == 5 and len([*tmp_path.glob("5-*")]) == fatal_visit:
            (tmp_path / "draft").write_text(str(os.getpid()))
            (tmp_path / "draft").rename(tmp_path / "victim")
            time.sleep(300)
        return X[100 * number :][:100]

    blocks = [da.from_delayed(dask.delayed(read)(number), (100, 4), float) for number in range(8)]
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(clone(CLASSIFIERS[name]).fit, da.concatenate(blocks), y)
        while not ((tmp_path / "victim").exists() or fitting.done()):
            time.sleep(0.05)
        victim = int((tmp_path / "victim").read_text())
        assert victim in [worker.pid for worker in client.cluster.workers.values()]
        assert not fitting.done()
        os.kill(victim, signal.SIGKILL)
        assert_same(fitting.result(timeout=280), clone(CLASSIFIERS[name]).fit(X, y), X)


def test_a_conjugate_fit_reads_each_part_once_and_predictions_wait():
    frame, reads = sorted_table(), []

    def read(start):
        reads.append(start)
        return frame[start : start + 100]

    X, y, _ = split(dd.from_map(read, range(0, 600, 100), meta=frame[:0]))
    fitted = bc.QDA().fit(X, y)
    lazy, expected = fitted.predict_proba(X), fitted.predict_proba(frame)
    assert sorted(reads) == [0, 100, 200, 300, 400, 500]
    fitted.fit(*blobs(2, 2))
    close(lazy.compute(), expected)


@pytest.mark.parametrize(("method", "most"), [("map", 5), ("mle", 6)])
@pytest.mark.parametrize("case", ["few rows", "plain", "sorted", "rare class", "three classes"])
def test_logistic_regression_reads_the_rows_a_few_times(case, method, most):
    rng, rows = np.random.default_rng(0), 2_000 if case == "few rows" else 120_000
    X = rng.normal(size=(rows, 4))
    score = X @ [1.0, -1.0, 0.5, 0.0] + rng.logistic(size=rows)
    y = np.digitize(score, {"rare class": [8], "three classes": [-1, 1]}.get(case, [0]))
    if case == "sorted":
        X, y = X[score.argsort()], np.sort(y)
    classifier = bc.LogisticRegression(method=method)
    found, passes = fit_and_passes(classifier, X, y, parts=4)
    assert passes <= most
    close(found.coef_, classifier.fit(X, y).coef_, 1e-8)
    pd.testing.assert_frame_equal(found.summary(), classifier.summary(), rtol=1e-4)


@pytest.mark.parametrize("method", ["map", "mle"])
@pytest.mark.parametrize("case", ["outlier", "rare level"])
def test_what_the_first_sample_misses_changes_no_logistic_fit(case, method, monkeypatch):
    monkeypatch.setattr(pilot, "_MOST_ROWS", 100)
    X, y = blobs(2, 3, rows=4_000)
    if case == "outlier":
        X[1, 0] = 1e5
    else:
        X[:, 2] = np.arange(len(X)) < 14
    classifier = bc.LogisticRegression(method=method)
    assert_same(fit_and_passes(classifier, X, y, parts=4)[0], classifier.fit(X, y), X)


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_every_kind_of_prediction(kind):
    X, y = blobs(2, 3, rows=200)
    y, loss = np.array(["no", "yes"])[y], bc.LossMatrix([[0, 5], [1, 0]], ["clear", "treat"])
    X = X if kind == "array" else pd.DataFrame(X, 5 * np.arange(200), [*"abc"])
    parts = (
        da.from_array(X, chunks=(64, 2)) if kind == "array" else dd.from_pandas(X, npartitions=3)
    )
    fitted = bc.LDA(method="exact", random_state=0).fit(parts, y)
    assert fitted.predict(parts).compute().tolist() == fitted.predict(X).tolist()
    close(fitted.decision_function(parts).compute(), fitted.decision_function(X))
    close(
        fitted.predict_log_proba(parts, [0.9, 0.1]).compute(),
        fitted.predict_log_proba(X, [0.9, 0.1]),
    )
    found, expected = (fitted.decide(rows, loss, uncertainty=True) for rows in (parts, X))
    pd.testing.assert_frame_equal(found.compute(), expected, check_index_type=False)
    assert fitted.score(parts, y) == pytest.approx(fitted.score(X, y))


def test_parquet_with_a_filter_that_empties_some_parts(tmp_path):
    frame = sorted_table(missing=0.1)
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    for classifier in (bc.NaiveBayes(), bc.LogisticRegression(missing="impute")):
        found = clone(classifier).fit(*split(table[table["label"] != "q"]))
        assert_same(found, classifier.fit(*split(frame[frame["label"] != "q"])), frame)


def test_labels_in_another_order_than_dasks_sorted_rows_are_refused():
    X, y, _ = split(sorted_table().sample(frac=1, random_state=0))
    for labels in (y, dd.from_pandas(y, npartitions=3, sort=False)):
        with refused("different order", "sort=False"):
            bc.LDA().fit(dd.from_pandas(X, npartitions=3), labels)
    with refused("different order"):
        bc.LDA().fit(dd.from_pandas(X, npartitions=3), y.to_frame())
    with pytest.warns(bc.BayesclfWarning, match="has sorted the rows of X"):
        bc.LDA().fit(dd.from_pandas(X, npartitions=3)[["height"]], y.to_numpy())
    with refused("2 partitions"):
        bc.LDA().fit(dd.from_pandas(X, npartitions=3), dd.from_pandas(y, npartitions=2))
    uneven = da.from_array(y.to_numpy(dtype=str), chunks=250)
    for labels in (y, y.set_axis(range(1_000, 1_600)), y.to_numpy(), uneven):
        unsorted = dd.from_pandas(X, npartitions=3, sort=False)
        assert_same(bc.LDA().fit(unsorted, labels), bc.LDA().fit(X, y), X)


def test_rows_that_dask_shuffles_are_paired_or_refused():
    X, y = blobs(2, 2, rows=300)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "key": np.arange(300) % 7})
    keys = dd.from_pandas(pd.DataFrame({"key": range(7)}), npartitions=2)
    merged, features = dd.from_pandas(frame, npartitions=5).merge(keys, on="key"), ["a", "b"]
    expected = bc.LDA().fit(frame[features], y)
    for whole in (merged, merged.persist()):
        assert_same(bc.LDA().fit(whole[features], whole["y"]), expected, frame)
    for apart in [
        (merged[features].persist(), merged["y"]),
        (merged[features], merged["y"].compute()),
        (merged[features].values, merged["y"].values),
    ]:
        with refused("may not pair up", "persist()"):
            bc.LDA().fit(*apart)
    with pytest.warns(bc.BayesclfWarning, match="may not line up"):
        expected.predict(merged)
    decided = merged.assign(action=expected.decide(merged)["action"]).compute()
    assert decided["action"].tolist() == expected.predict(decided).tolist()


@pytest.mark.parametrize(
    ("first", "second", "phrases"),
    [
        ("10%,1", "11,1", ["numbers in % in", "without a unit in"]),
        ("$10,1", "£11,1", ["numbers in $ in", "numbers in £ in"]),
        ('"1,5",1', "1.250,1", ["a decimal comma in", "--decimal"]),
        ("NA,NA,p\nred,2", "NA,1,p\nred,2", ["'NA' for a missing cell in", "--missing NA"]),
        ("01,1", "10,1", ["with text in", "with numbers in"]),
    ],
)
def test_files_that_would_be_read_differently_are_refused(
    first, second, phrases, command, tmp_path
):
    for name, row in (("a.csv", first), ("b.csv", second)):
        (tmp_path / name).write_text(f"c,d,y\n{row},p\n{row},q\n", encoding="utf-8")
    flags = ["--target", "y", "--model", "naive-bayes", "--out", tmp_path / "m.nc"]
    status, _, told = command("fit", tmp_path / "*.csv", *flags)
    assert status == 1
    for phrase in (*phrases, "Column 'c'", "a.csv", "b.csv"):
        assert phrase in told


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*.*"])
def test_a_pattern_skips_what_a_folder_skips(pattern, folder, command, tmp_path):
    (frame, path), out = folder, tmp_path / "m.nc"
    (path / "_temporary").mkdir()
    frame[:150].to_csv(path / "_temporary" / "a.csv", index=False)
    (path / "more").rename(path / "year=2020")
    status, _, told = command("fit", path / pattern, "--target", "label", "--out", out)
    assert (status, "not read as column 'year'" in told) == (0, True)
    X = frame.drop(columns="label")
    assert_same(bc.load(out), bc.LogisticRegression().fit(X, frame["label"]), X)


def test_a_file_does_not_guess_what_the_others_could_contradict(command, tmp_path):
    (tmp_path / "a.csv").write_text('pain,dose,z,y\nNone,"1,250",0.5,p\nNone,"2,500",0.25,q\n')
    (tmp_path / "b.csv").write_text('pain,dose,z,y\nMild,"1,25",0.5,p\nNone,"2,5",0.75,q\n')
    flags = ["--target", "y", "--model", "naive-bayes", "--out", tmp_path / "m.nc"]
    assert "--decimal" in command("fit", tmp_path / "*.csv", *flags)[2]
    assert command("fit", tmp_path / "*.csv", *flags, "--drop", "dose")[0] == 0
    none = bc.load(tmp_path / "m.nc").params_["level_probability"].sel(level="pain=None")
    close(none, [2 / 4, 3 / 4])


def test_parts_can_be_added_to_a_fit():
    frame = sorted_table()
    found = (
        bc.LDA().fit(*split(frame[:300])).partial_fit(*split(dd.from_pandas(frame[300:], 3))[:2])
    )
    weights = np.append(frame["weight_"][:300], np.ones(300))
    assert_same(found, bc.LDA().fit(*split(frame)[:2], weights), frame)


def test_what_cannot_run_in_parts_is_refused():
    X, y, _ = split(dd.from_pandas(sorted_table(), npartitions=4))
    for classifier, phrase in [
        (bc.LogisticRegression(method="mcmc"), "'laplace'"),
        (bc.LogisticRegression(engine="pymc"), "engine"),
        (bc.LogisticRegression(prior=bc.priors.Jeffreys(), method="laplace"), "Jeffreys"),
        (bc.RobustDiscriminant(), "sample in memory"),
        (bc.MultilevelLogisticRegression("colour"), "sample in memory"),
        (bc.QDA(prior="auto"), "auto"),
    ]:
        with refused(phrase):
            classifier.fit(X, y)
    fitted = bc.LDA().fit(X, y)
    for gathering in (fitted.predict_interval, lambda X: fitted.pymc_model(X, y), fitted.novelty):
        with refused("compute()"):
            gathering(X)
    with refused("lacks column 'height'"):
        fitted.predict_proba(X.drop(columns="height"))


@pytest.mark.parametrize("classifier", [bc.QDA(), bc.LogisticRegression()])
def test_a_column_that_is_empty_in_one_part_is_named_without_a_row(classifier):
    X, y = blobs(2, 2, rows=40)
    X[20:, 1] = np.nan
    with refused("In some part, column 'b' has a missing value"):
        classifier.fit(dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=2), y)


def test_faults_in_the_rows_name_their_part():
    X, y, _ = split(dd.from_pandas(sorted_table(missing=0.01), npartitions=4))
    for classifier in (bc.QDA(), bc.LogisticRegression()):
        with refused("Partition ", "missing value"):
            classifier.fit(X, y)
    with refused("600 rows"):
        bc.NaiveBayes().fit(X, np.arange(599) % 2)
    x = np.linspace(-1, 1, 200)[:, None]
    for rows, labels in ((x, x[:, 0] > 0), (np.hstack([x, 2 * x]), np.arange(200) % 2)):
        with refused("no unique maximum-likelihood", "separation"):
            bc.LogisticRegression(method="mle").fit(da.from_array(rows, chunks=(50, -1)), labels)


@pytest.fixture
def folder(tmp_path):
    """One table as two spellings of CSV and a Parquet file of several row groups."""
    frame, path = sorted_table().drop(columns="weight_"), tmp_path / "rows"
    (path / "more").mkdir(parents=True)
    frame[:150].to_csv(path / "a.csv", index=False)
    frame[150:300][frame.columns[::-1]].to_csv(path / "b.csv", index=False, sep=";", decimal=",")
    frame[300:].to_parquet(path / "more" / "c.parquet", row_group_size=50)
    (path / "_SUCCESS").touch()
    return frame, path


@pytest.mark.parametrize("model", ["qda", "naive-bayes", "logistic", "one-vs-rest"])
def test_the_command_fits_a_folder(model, folder, command, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesclf._io.tables.typed._TASK_CELLS", 600)
    frame, path = folder
    frame.to_csv(tmp_path / "all.csv", index=False)
    for data, out in ((path, "parts.nc"), (tmp_path / "all.csv", "all.nc")):
        status, _, told = command(
            "fit", data, "--target", "label", "--model", model, "--out", tmp_path / out
        )
        assert (status, told.count("\n")) == (0, 1)
    assert_same(bc.load(tmp_path / "parts.nc"), bc.load(tmp_path / "all.nc"), frame)


def test_the_command_takes_a_pattern_and_a_scheduler(folder, command, cluster, tmp_path):
    (frame, path), out = folder, tmp_path / "model.nc"
    with Client(cluster, set_as_default=False) as watcher:
        done = watcher.run(lambda dask_worker: dask_worker.state.executed_count)
        flags = ["--target", "label", "--out", out, "--scheduler", cluster.scheduler_address]
        assert command("fit", path / "*.csv", *flags)[0] == 0
        assert watcher.run(lambda dask_worker: dask_worker.state.executed_count) != done
    X = frame[:300].drop(columns="label")
    assert_same(bc.load(out), bc.LogisticRegression().fit(X, frame["label"][:300]), X)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("colour,height,owner,label\nred,1,no,p\n", "d.csv: It has no column 'weight'"),
        ("colour,height,owner,weight,label,z\nred,1,no,2,p,0\n", "d.csv has column 'z'"),
        ("colour,height,owner,weight,label\nred,1,no,2,\n", "d.csv: The label is missing"),
        ("colour,height,owner,weight,label\nred,tall,no,2,p\n", "but with text in"),
    ],
)
def test_the_command_names_the_file_at_fault(text, phrase, folder, command, tmp_path):
    (folder[1] / "d.csv").write_text(text)
    status, _, told = command("fit", folder[1], "--target", "label", "--out", tmp_path / "m.nc")
    assert (status, phrase in told, (tmp_path / "m.nc").exists()) == (1, True, False)


def test_the_command_says_what_it_lacks(folder, command, tmp_path, monkeypatch):
    flags = ["--target", "label", "--out", tmp_path / "m.nc"]
    assert "no CSV, TSV or Parquet file" in command("fit", folder[1] / "*.tsv", *flags)[2]
    assert "in memory" in command("fit", folder[1], "--method", "mcmc", *flags)[2]
    (folder[1] / "notes.txt").touch()
    assert "not 'notes.txt'" in command("fit", folder[1], *flags)[2]
    monkeypatch.setitem(sys.modules, "dask", None)
    status, _, told = command("fit", folder[1], *flags)
    assert (status, 'pip install "bayesclf[dask]"' in told) == (1, True)


@pytest.mark.parametrize("offset", [0.0, 1e9])
def test_the_proof_of_overlap_holds_in_any_units_and_beside_a_constant_column(offset):
    X, y = mixed(2, 400)
    X = X.assign(height=X["height"] + offset, site="a")
    X = X[["site", "colour", "owner", "weight", "height"]]
    classifier = bc.LogisticRegression(method="mle")
    found = clone(classifier).fit(dd.from_pandas(X, npartitions=3), y)
    close(found.predict_proba(X), classifier.fit(X, y).predict_proba(X), 1e-6)
