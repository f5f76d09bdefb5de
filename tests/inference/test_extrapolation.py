"""Rows far outside the training data are scored, with one warning."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse, special
from sklearn.model_selection import cross_val_predict
from support import ALL, GX, GY, close, mixed, table

import bayesclf as bc
from bayesclf._inference.predictive.extrapolation import one_extrapolation_warning

X, Y = table("pima_train")
TEST, TEST_Y = table("pima_test")
OLD = TEST.assign(age=TEST["age"].mask(TEST.index == 3, 550))
AGE = "column 'age' has 550 in row 3 (training range 21 to 63)"


def the_warning(call, *arguments, **options):
    with pytest.warns(bc.BayesclfWarning, match="far outside") as caught:
        call(*arguments, **options)
    (warning,) = caught
    return str(warning.message)


@pytest.mark.parametrize("make", [*ALL, bc.RobustDiscriminant])
def test_every_model_names_column_row_and_range_also_once_stored(make, tmp_path):
    fitted = make().fit(X, Y)
    fitted.predict(TEST)
    fitted.save(tmp_path / "model.nc")
    for each in (fitted, bc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(fitted))):
        assert AGE in the_warning(each.predict, OLD)


def test_the_row_is_scored_as_it_stands():
    fitted = bc.LogisticRegression().fit(X, Y)
    with pytest.warns(bc.BayesclfWarning, match="far outside"):
        p = fitted.predict_proba(OLD)[:, 1]
    close(p, special.expit(OLD.to_numpy() @ fitted.coef_[0] + fitted.intercept_))


@pytest.mark.parametrize("stacked", [False, True])
def test_every_method_warns_once(stacked):
    fitted, rows = bc.LDA(method="exact", draws=100).fit(X, Y), OLD[:5]
    if stacked:
        other = bc.NaiveBayes(method="exact", draws=100).fit(X, Y)
        fitted = bc.Stack({"lda": fitted, "nb": other}, {"lda": 0.5, "nb": 0.5})
    for name in ("proba", "log_proba", "interval", "draws", "entropy"):
        assert the_warning(getattr(fitted, f"predict_{name}"), rows).count(AGE) == 1
    assert AGE in the_warning(fitted.decide, rows, uncertainty=True)
    assert AGE in the_warning(fitted.realised_cost, rows, TEST_Y[:5])


def test_a_multilevel_model_warns():
    fitted = bc.MultilevelLogisticRegression("clinic", method="map", group_sd=1.0)
    fitted.fit(X.assign(clinic=X.index % 4), Y)
    assert AGE in the_warning(fitted.predict, OLD.assign(clinic=1))


def test_rows_in_parts_give_the_range_of_all():
    stepwise = bc.QDA().partial_fit(X[:20], Y[:20]).partial_fit(X[20:], Y[20:])
    assert AGE in the_warning(stepwise.predict, OLD)
    parts = dd.from_pandas(X.assign(y=Y), npartitions=3)
    fitted = bc.LDA().fit(parts.drop(columns="y"), parts["y"])
    assert AGE in the_warning(fitted.predict(dd.from_pandas(OLD, npartitions=2)).compute)


def test_other_units_show_in_either_direction():
    message = the_warning(bc.LDA().fit(X, Y).predict, TEST.assign(glu=TEST["glu"] * 100, bmi=0.003))
    assert "'glu' has values such as 14800 in rows 0, 1, 2, 3, 4, 5 and 326 more" in message
    assert "'bmi' is at most 0.003 in all 332 rows (training range 18.2 to 47.9)" in message


def test_an_empty_column_needs_a_few_rows_to_show():
    fitted, empty = bc.LDA().fit(X, Y), TEST.assign(age=np.nan)
    message = the_warning(fitted.predict, empty[:3])
    assert "'age' is empty in all 3 rows (training range 21 to 63)" in message
    fitted.predict(empty[:1])


@pytest.mark.parametrize("how", ["fit", "partial_fit"])
def test_and_more_rows_if_it_was_often_empty_in_training(how):
    fitted = getattr(bc.NaiveBayes(), how)(X.assign(age=X["age"].mask(X.index % 2 == 0)), Y)
    fitted.predict(TEST.assign(age=np.nan)[:15])
    assert "'age' is empty" in the_warning(fitted.predict, TEST.assign(age=np.nan)[:25])


def test_an_empty_column_of_text_is_told_from_unseen_levels():
    rows, y = mixed()
    fitted = bc.NaiveBayes().fit(rows, y)
    assert "'colour' is empty in all 90 rows" in the_warning(fitted.predict, rows.assign(colour=""))
    with pytest.warns(bc.BayesclfWarning, match="not seen") as caught:
        fitted.predict(rows.assign(colour="pink"))
    assert len(caught) == 1


def test_parts_of_a_table_are_judged_together():
    fitted = bc.LDA().fit(X, Y)
    rows = OLD.assign(bp=OLD["bp"].mask(OLD.index >= 300), skin=np.nan)
    rows.loc[320, "age"] = -400

    def in_parts():
        with one_extrapolation_warning():
            fitted.predict(rows[:300])
            fitted.predict(rows[300:])

    assert the_warning(in_parts) == the_warning(fitted.predict, rows)


def test_sparse_counts_are_checked_only_where_zero_was_not_usual():
    counts = sparse.csr_array([[0, 10], [1, 12], [0, 14], [1, 15]])
    fitted = bc.NaiveBayes("poisson").fit(counts, GY)
    message = the_warning(fitted.predict, sparse.csr_array([[50, 12], [0, 99]]))
    assert "column 'x1' has 99 in row 1 (training range 10 to 15)." in message
    assert "x0" not in message


def test_held_out_rows_warn_once_in_compare_and_folds_never():
    models = {"lda": bc.LDA().fit(X, Y), "nb": bc.NaiveBayes().fit(X, Y)}
    assert AGE in the_warning(bc.compare, models, OLD, TEST_Y, held_out=True)
    bc.compare({"lda": bc.LDA()}, OLD, TEST_Y, folds=3)


def test_ordinary_rows_and_columns_without_effect_get_no_warning(recwarn):
    skewed = np.random.default_rng(0).lognormal(size=(500, 20))
    cross_val_predict(bc.LDA(), skewed, np.arange(500) % 2, cv=5)
    bc.LDA().fit(X.assign(site=1), Y).predict(TEST.assign(site=1e9))
    bc.NaiveBayes("multinomial").fit([[2, 0], [1, 1]], [0, 1]).predict([[900, 700]])
    bc.LDA().fit(GX, GY).score_samples([[1e6]])
    assert not recwarn


def test_the_command_names_the_line(command, tmp_path):
    bc.LDA().fit(X, Y).save(tmp_path / "model.nc")
    OLD.to_csv(tmp_path / "new.csv", index=False)
    status, output, errors = command("predict", tmp_path / "model.nc", tmp_path / "new.csv")
    assert (status, len(output.splitlines())) == (0, len(OLD) + 1)
    assert "'age' has 550 in line 5 (training range 21 to 63)" in errors


def test_the_command_warns_once_of_a_file_that_it_reads_in_parts(command, tmp_path):
    bc.LDA().fit(X, Y).save(tmp_path / "model.nc")
    OLD.iloc[np.arange(40_000) % len(OLD)].to_csv(tmp_path / "new.csv", index=False)
    errors = command("predict", tmp_path / "model.nc", tmp_path / "new.csv")[2]
    assert errors.count("far outside") == 1
    assert "and 115 more" in errors


def test_a_report_warns_once_of_its_test_rows():
    test = OLD[:40].assign(skin=np.nan, type=TEST_Y)
    with pytest.warns(bc.BayesclfWarning) as caught:
        bc.report(X.assign(type=Y), "type", test=test, models=["lda", "naive-bayes"])
    (message,) = [str(each.message) for each in caught if "far outside" in str(each.message)]
    assert AGE in message
    assert "'skin' is empty in all 40 rows" in message
