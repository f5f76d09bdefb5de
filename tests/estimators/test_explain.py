"""Each term's share of a row's log-odds, and the reasons that are made from them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression as Foreign
from support import close, mixed, patients, refused, table

import bayesclf as bc

DRAWS = {"method": "laplace", "draws": 400, "chains": 2, "random_state": 0}


X, Y = patients()
HOLES = X.mask(np.random.default_rng(1).random(X.shape) < 0.15).assign(site=X.site)
COLUMNS = [*X.columns]
FURTHER_TERMS = ["log(dose)", "race", "offset(dose)", "s(age)", "(1 + age | site)"]
FORMULA = " + ".join(["age * sex", *FURTHER_TERMS])


@pytest.fixture(scope="module")
def logistic():
    return bc.LogisticRegression(missing="impute").fit(X, Y)


@pytest.mark.parametrize(
    ("classifier", "names"),
    [
        (bc.LogisticRegression(missing="impute", method="mle"), COLUMNS),
        (bc.LogisticRegression(missing="impute", **DRAWS), [*COLUMNS, "uncertainty"]),
        (
            bc.LogisticRegression(missing="indicator"),
            [*COLUMNS, *(f"missing({name})" for name in COLUMNS[:4])],
        ),
        (
            bc.LogisticRegression(formula=FORMULA, missing="impute"),
            ["age", "sex", "age:sex", *FURTHER_TERMS],
        ),
        (
            bc.LogisticRegression(formula="age:dose + race:sex", missing="impute", method="mle"),
            ["age:dose", "race:sex"],
        ),
        (bc.MultilevelLogisticRegression("site", missing="impute"), COLUMNS),
        (bc.AdditiveClassifier(interactions=[("age", "sex")]), [*COLUMNS, "age:sex"]),
        (bc.OrdinalRegression(["yes", "no"], missing="impute"), COLUMNS),
        (bc.OneVsRest(bc.LDA()), COLUMNS),
        (bc.LDA(), COLUMNS),
        (bc.LDA(prior=bc.priors.NormalInverseWishart(mean={"age": 0.0})), COLUMNS),
        (bc.NaiveBayes(), COLUMNS),
        (bc.NaiveBayes(method="exact"), COLUMNS),
    ],
)
def test_rows_sum_to_the_log_odds(classifier, names):
    fitted = classifier.fit(HOLES, Y)
    shares = fitted.explain(HOLES)
    assert [name for name in shares if name != "baseline"] == names
    assert shares.index.equals(X.index)
    close(shares.to_numpy().sum(axis=1), fitted.decision_function(HOLES))
    close(fitted.explain(HOLES, positive="no"), -shares)
    close(fitted.explain(HOLES.iloc[7:8, ::-1]), shares.iloc[7:8])
    assert fitted.explain(HOLES[:0]).columns.equals(shares.columns)
    assert abs(shares[names[0]].mean()) < 0.2 or "NaiveBayes" in repr(classifier)


@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.LDA])
def test_a_share_is_the_coefficient_times_the_distance_from_the_mean(make):
    fitted = make().fit(X, Y)
    coef, shares = fitted.params_["coef"].to_series(), fitted.explain(X)
    close(shares["age"], coef["age"] * (X.age - X.age.mean()))
    by_row = X.race.map({"asian": 0, "black": coef["race=black"], "white": coef["race=white"]})
    close(shares["race"], by_row - by_row.mean())
    close(shares["baseline"], fitted.decision_function(X).mean())


@pytest.mark.parametrize(
    "classifier",
    [
        bc.LogisticRegression(formula="age * race * sex + dose", method="mle"),
        bc.LogisticRegression(formula="age * race + age * dose"),
        bc.LDA(),
        bc.NaiveBayes(),
    ],
)
def test_shares_depend_on_no_origin_unit_or_reference_level(classifier):
    other = X.assign(age=12 * X.age - 500, race=X.race.replace("asian", "zz"))
    close(classifier.fit(X, Y).explain(X), classifier.fit(other, Y).explain(other), 1e-6)


def test_an_interaction_is_the_product_of_the_distances_from_the_means():
    fitted = bc.LogisticRegression(formula="age * sex", method="mle").fit(X, Y)
    coef, shares, male = fitted.params_["coef"].to_series(), fitted.explain(X), X.sex == "M"
    older = X.age - X.age.mean()
    close(shares["age:sex"], coef["age:sex=M"] * older * (male - male.mean()))
    close(shares["age"], (coef["age"] + coef["age:sex=M"] * male.mean()) * older)


def test_the_remainder_of_a_posterior_is_what_averaging_adds():
    fitted = bc.LogisticRegression(**DRAWS).fit(X[["age", "dose"]], Y)
    shares = fitted.explain(X)
    at_mean = X[["age", "dose"]] @ fitted.coef_[0] + fitted.intercept_[0]
    close(shares.drop(columns="uncertainty").sum(axis=1), at_mean)
    assert 1e-3 < shares["uncertainty"].abs().max() < 0.5


def test_exact_lda_is_split_at_its_posterior_mean():
    fitted = bc.LDA(method="exact", random_state=0).fit(X, Y)
    shares = fitted.explain(HOLES)
    close(shares.to_numpy().sum(axis=1), fitted.decision_function(HOLES))
    slope = fitted.params_["coef"].sel(feature="age").item()
    close(fitted.explain(X)["age"], slope * (X.age - X.age.mean()), 0.02)
    assert [*shares] == [*COLUMNS, "baseline", "uncertainty"]


def test_lda_explains_a_row_by_the_cells_that_it_has():
    features, y = table("pima_train")
    whole = bc.LDA(method="mle").fit(features, y)
    without = bc.LDA(method="mle").fit(features.drop(columns=["bmi", "age"]), y).explain(features)
    shares = whole.explain(features[:2].assign(bmi=np.nan, age=np.nan))
    close(shares[without.columns], without[:2])
    assert not shares[["bmi", "age"]].to_numpy().any()


def test_naive_bayes_gives_each_cell_its_weight_of_evidence():
    shares = bc.NaiveBayes(method="mle").fit(X, Y).explain(HOLES)
    yes, no = X[Y == "yes"], X[Y == "no"]
    ages = [stats.norm(own.age.mean(), own.age.std(ddof=0)).logpdf(HOLES.age) for own in (yes, no)]
    close(shares["age"], np.nan_to_num(ages[0] - ages[1]))
    ratios = yes.race.value_counts(normalize=True) / no.race.value_counts(normalize=True)
    close(shares["race"], np.log(HOLES.race.map(ratios).fillna(1.0)))
    close(shares["baseline"], np.log(len(yes) / len(no)))


@pytest.mark.parametrize("method", ["map", "exact"])
@pytest.mark.parametrize("family", ["bernoulli", "multinomial", "poisson"])
def test_counts_are_explained_sparse_or_dense(family, method):
    counts = np.random.default_rng(0).poisson(0.5 + (Y == "yes")[:, None] * [0, 0.5, 1, 0])
    counts = (counts > 0) * 1.0 if family == "bernoulli" else counts * 1.0
    fitted = bc.NaiveBayes(family, method=method).fit(counts, Y)
    counts[0, 1] = np.nan
    shares = fitted.explain(sparse.csr_array(counts))
    assert [*shares] == ["x0", "x1", "x2", "x3", "baseline"]
    close(shares.to_numpy().sum(axis=1), fitted.decision_function(counts))
    assert shares["x1"][0] == 0
    if family == "multinomial":
        assert not shares.to_numpy()[:, :4][counts == 0].any()
        assert fitted.reasons(sparse.csr_array([[0, 0, 3.0, 0]])).iloc[0, 1] == ""


def test_sparse_input_and_many_levels_in_logistic_regression():
    cells = sparse.random_array((300, 8), density=0.3, rng=0, format="csr")
    fitted = bc.LogisticRegression().fit(cells, Y)
    close(fitted.explain(cells).sum(axis=1), fitted.decision_function(cells))
    frame = X.assign(town=[f"t{row % 110}" for row in range(len(X))])
    fitted = bc.LogisticRegression().fit(frame, Y)
    close(fitted.explain(frame).sum(axis=1), fitted.decision_function(frame))


def test_a_cell_that_rules_a_class_out_has_an_infinite_share():
    frame = pd.DataFrame({"a": list("uuvvvv"), "b": list("sssstt")})
    fitted = bc.NaiveBayes(method="mle").fit(frame, [0, 0, 0, 1, 1, 1])
    new = pd.DataFrame({"a": list("uvu"), "b": list("stt")})
    with pytest.warns(bc.BayesclfWarning, match="Every class gives probability zero to row 2"):
        shares = fitted.explain(new)
    close(shares, [[-np.inf, -np.log(3), 0], [np.log(3), np.inf, 0], [0, 0, 0]])
    assert fitted.reasons(new[:1], 1).iloc[0, 0] == "a = u lowers the odds of 1 (-inf)"


@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.LDA, bc.NaiveBayes])
def test_a_far_cell_keeps_its_sign(make):
    fitted, far = make().fit(X, Y), X[:2].assign(age=[1e12, 1e200])
    with pytest.warns(bc.BayesclfWarning, match="far outside"):
        shares, log_odds = fitted.explain(far), fitted.decision_function(far)
    np.testing.assert_allclose(shares.to_numpy().sum(axis=1), log_odds, rtol=1e-9)


def test_an_unseen_level_has_no_share_and_a_new_group_has_the_pull_of_its_population():
    fitted = bc.MultilevelLogisticRegression("site", group_sd=1.5).fit(X, Y)
    with pytest.warns(bc.BayesclfWarning, match="not seen") as caught:
        shares = fitted.explain(X[:5].assign(race="other", site="z"))
    assert len(caught) == 1
    assert not shares["race"].any()
    linear = shares.drop(columns="site").sum(axis=1)
    averaged = [stats.norm(value, 1.5).expect(expit) for value in linear]
    close(shares["site"], logit(averaged) - linear, 1e-7)
    with pytest.warns(bc.BayesclfWarning, match="not seen"):
        words = fitted.reasons(X[:1].assign(site="z"), 5).iloc[0]
    assert words.str.startswith("site = z (new) ").sum() == 1


@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.LDA, bc.NaiveBayes])
def test_more_classes_are_explained_one_against_another_or_the_mean_of_the_others(make):
    frame, y = mixed()
    fitted = make().fit(frame, y)
    log_p = fitted.predict_log_proba(frame)
    close(fitted.explain(frame, "r", "p").sum(axis=1), log_p[:, 2] - log_p[:, 0])
    close(fitted.explain(frame, "q").sum(axis=1), log_p[:, 1] - log_p[:, [0, 2]].mean(axis=1))
    words, ranked = fitted.reasons(frame, 1)["reason_1"], fitted.classes_[np.argsort(-log_p)]
    for row, (first, second, _) in enumerate(ranked[:12]):
        assert f"the odds of {first} against {second} (" in words[row]
        assert words[row] == fitted.reasons(frame[row : row + 1], 1, first, second).iloc[0, 0]
    with refused("3 classes", "positive="):
        fitted.explain(frame)


def test_ordered_classes_are_explained_by_their_cumulative_odds():
    frame, y = mixed()
    fitted = bc.OrdinalRegression(["q", "r", "p"]).fit(frame, y)
    p, q, r = fitted.predict_proba(frame).T
    for positive, chance in [(None, p), ("r", r + p), ("q", q)]:
        close(fitted.explain(frame, positive).sum(axis=1), logit(chance))
    assert "the odds of r or higher" in fitted.reasons(frame, positive="r").iloc[0, 0]
    with refused("those below it"):
        fitted.explain(frame, "p", "q")


def test_one_vs_rest_is_explained_by_the_classifier_of_that_class():
    frame, y = mixed()
    fitted = bc.OneVsRest(bc.LogisticRegression()).fit(frame, y)
    close(fitted.explain(frame, "q").sum(axis=1), logit(fitted.raw_scores(frame)[:, 1]))
    for text, label in zip(fitted.reasons(frame)["reason_1"], fitted.predict(frame), strict=True):
        assert f"the odds of {label} against the rest" in text


@pytest.mark.parametrize("settings", [{}, DRAWS])
def test_recalibration_scales_the_terms_and_moves_the_baseline(settings):
    original = bc.LogisticRegression(**settings).fit(X, Y)
    fitted = original.recalibrate(*patients(seed=2))
    intercept, slope = fitted.summary()["estimate"]
    expected = slope * original.explain(X)
    close(fitted.explain(X), expected.assign(baseline=expected["baseline"] + intercept))
    twice = bc.Recalibrated(fitted).fit(*patients(seed=3))
    close(twice.explain(X, "no").sum(axis=1), -twice.decision_function(X))
    assert f"{expected.iloc[0, :5].abs().max():.2f})" in fitted.reasons(X).iloc[0, 0]


def test_recalibration_of_more_classes():
    frame, y = mixed(rows=200)
    fitted = bc.LDA().fit(frame[:100], y[:100]).recalibrate(frame[100:], y[100:])
    log_p = fitted.predict_log_proba(frame)
    close(fitted.explain(frame, "q", "r").sum(axis=1), log_p[:, 1] - log_p[:, 2])
    for text, label in zip(fitted.reasons(frame)["reason_1"], fitted.predict(frame), strict=True):
        assert f"the odds of {label} against" in text
    ordinal = bc.OrdinalRegression(list("pqr")).fit(frame[:100], y[:100])
    with pytest.raises(bc.BayesclfError, match="Ask the original"):
        ordinal.recalibrate(frame[100:], y[100:], slope=False).explain(frame)


def test_other_models_refuse_and_say_why(logistic):
    numbers = X[["age", "dose"]]
    foreign = Foreign().fit(numbers, Y)
    for fitted, why in [
        (bc.QDA().fit(numbers, Y), "its own covariance"),
        (bc.OneVsRest(bc.QDA()).fit(numbers, Y), "its own covariance"),
        (bc.RobustDiscriminant(shared=True).fit(numbers, Y), "Student-t"),
        (bc.Stack({"a": logistic}, {"a": 1.0}), "averages probabilities"),
        (bc.OneVsRest(Foreign()).fit(numbers, Y), "no terms to explain"),
        (bc.Recalibrated(foreign).fit(numbers, Y), "cannot be split"),
        (bc.LDA(), "not fitted"),
    ]:
        for method in (fitted.explain, fitted.reasons):
            with pytest.raises(bc.BayesclfError, match=why):
                method(numbers)


def test_bad_arguments(logistic):
    with refused("'Yes' is not a class", "Did you mean 'yes'"):
        logistic.explain(X, positive="Yes")
    with refused("both 'no'"):
        logistic.explain(X, "no", "no")
    with refused("count=0"):
        logistic.reasons(X, 0)
    with refused("lacks column 'age'"):
        logistic.explain(X.drop(columns="age"))
    wide = sparse.eye_array(12_000, 10_000, format="csr")
    fitted = bc.NaiveBayes("multinomial").fit(wide, np.arange(12_000) % 2)
    with refused("120,000,000 shares", "reasons"):
        fitted.explain(wide)


@pytest.mark.parametrize("make", [bc.LogisticRegression, bc.LDA, bc.AdditiveClassifier])
def test_a_column_called_baseline_and_a_constant_one(make):
    frame = pd.DataFrame({"same": 1.0, "baseline": X.age})
    fitted = make().fit(frame, Y)
    shares = fitted.explain(frame)
    assert [*shares] == ["same", "`baseline`", "baseline"]
    assert not shares["same"].any()
    close(shares.sum(axis=1), fitted.decision_function(frame))
    close(make().fit(frame, Y).reasons(frame).iloc[:, 1:].eq(""), True)


def test_reasons_are_the_largest_shares_in_words(logistic):
    words, shares = logistic.reasons(HOLES), logistic.explain(HOLES).drop(columns="baseline")
    assert [*words] == ["reason_1", "reason_2", "reason_3"]
    assert words.index.equals(X.index)
    for row in X.index[:40]:
        largest = shares.loc[row].sort_values(key=abs, ascending=False)
        for text, (name, share) in zip(words.loc[row], largest.items(), strict=False):
            value = HOLES.loc[row, name]
            value = value if isinstance(value, str) else f"{value:g}"
            verb = "raises" if share > 0 else "lowers"
            assert text == (
                f"{name} = {value} {verb} the odds of yes ({share:+.2f})" if share else ""
            )


def test_reasons_name_pairs_empty_cells_and_dates():
    frame = HOLES.assign(seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.age * 3, "D"))
    fitted = bc.AdditiveClassifier(interactions=[("race", "sex")]).fit(frame, Y)
    row = frame[:1].assign(race="black", sex="F", age=np.nan, seen=pd.Timestamp("2020-03-04"))
    subjects = [text.split(" the odds")[0][:-7] for text in fitted.reasons(row, 12).iloc[0]]
    assert {"race:sex (race = black, sex = F)", "age = (empty)", "seen = 2020-03-04"} <= {*subjects}


def test_dask_frames_are_explained_by_partition(logistic):
    parts = dd.from_pandas(HOLES, npartitions=3)
    pd.testing.assert_frame_equal(logistic.explain(parts).compute(), logistic.explain(HOLES))
    found = logistic.reasons(parts, 2, "no").compute()
    assert found.to_numpy().tolist() == logistic.reasons(HOLES, 2, "no").to_numpy().tolist()
