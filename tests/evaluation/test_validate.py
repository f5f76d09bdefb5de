"""`validate`, against R, scikit-learn and sums by hand."""

import numpy as np
import pandas as pd
import pytest
import validation_intervals
from bs4 import BeautifulSoup
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from support import DATA, blobs, close, mixed, refused, table

import bayesclf as bc

X, y = table("pima_train")
NEW, TRUTH = table("pima_test")
MLE = bc.LogisticRegression(method="mle").fit(X, y)
P, YES = MLE.predict_proba(NEW)[:, 1], (TRUTH == "Yes").to_numpy()
LOSS = bc.LossMatrix([[0, 4], [1, 0]], ["clear", "treat"], ["No", "Yes"])


def test_the_metrics_are_those_of_r():
    # R 4.2.2: glm, and pROC 1.18 with DeLong's method.
    result = bc.validate(MLE, NEW, TRUTH)
    estimates = {
        "auc": 0.86588225614,
        "calibration_slope": 0.95338187735,
        "calibration_intercept": -0.064607973217,
        "observed_over_expected": 0.97345328342,
        "brier": 0.13931059398,
    }
    close(result.metrics.loc[[*estimates], "estimate"], [*estimates.values()], 1e-8)
    close(result.metrics.loc[["auc", "calibration_slope"], "se"], [0.020167123, 0.110088701], 1e-8)
    close(result.metrics.loc["auc", "lower"], 0.86588225614 - 1.959963985 * 0.020167123, 1e-8)
    benefit = result.net_benefit([0.1, 0.2, 0.3, 0.5])
    close(benefit["model"], [0.27978580991, 0.24171686747, 0.19234079174, 0.12951807229])
    close(benefit.loc[0.2, ["all", "none"]], [(109 - 223 / 4) / 332, 0])
    close(result.metrics.loc["log_loss", "estimate"], metrics.log_loss(YES, P))


def test_the_loss_sets_the_threshold():
    result, called = bc.validate(MLE, NEW, TRUTH, LOSS), P >= 0.2
    close(result.threshold, 0.2)
    (tn, fp), (fn, tp) = metrics.confusion_matrix(YES, called)
    assert result.counts.to_numpy().tolist() == [[tn, fn], [fp, tp]]
    shares = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    for name, (right, wrong) in shares.items():
        ends = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
        found = result.metrics.loc[name, ["estimate", "lower", "upper"]]
        close(found, [right / (right + wrong), *ends])
    cost = (fp + 4 * fn) / 332
    found = result.metrics.loc[["cost", "saving", "net_benefit"], "estimate"]
    close(found, [cost, 223 / 332 - cost, 0.24171686747])
    close(result.costs, MLE.realised_cost(NEW, TRUTH, LOSS))


def test_with_a_third_action_positive_means_the_one_for_a_sure_case():
    result = bc.validate(MLE, NEW, TRUTH, DATA / "pima_loss.csv")
    close(result.threshold, 0.6)  # where 1 - p falls below the 0.4 of referring
    close(result.metrics.loc["sensitivity", "estimate"], (P[YES] > 0.6).mean())


def test_losses_that_differ_by_row_have_no_one_threshold():
    amount = NEW["age"].to_numpy() / 10
    loss = bc.LossMatrix([[0, amount], [1, 0]], ["clear", "treat"], ["No", "Yes"])
    result, called = bc.validate(MLE, NEW, TRUTH, loss, by=NEW["npreg"] > 2), amount * P > 1 - P
    assert result.threshold is None
    written = bc.LossMatrix([[0, "0.1 * age"], [1, 0]], ["clear", "treat"], ["No", "Yes"])
    close(bc.validate(P, NEW, TRUTH, written).costs, result.costs)
    close(result.metrics.loc["sensitivity", "estimate"], called[YES].mean())
    incurred = np.where(called, ~YES, amount * YES)
    close(result.by_subgroup.loc[(True, "cost"), "estimate"], incurred[NEW["npreg"] > 2].mean())


def test_the_other_class_as_positive():
    yes, no = (bc.validate(MLE, NEW, TRUTH, LOSS, own) for own in ("Yes", "No"))
    close(no.threshold, 0.8)
    close(no.metrics.loc[["auc", "sensitivity"]], yes.metrics.loc[["auc", "specificity"]])
    close(no.metrics.loc["calibration_intercept", "estimate"], 0.064607973217)


@pytest.mark.parametrize(
    "arguments",
    [
        (P, None, TRUTH),
        (P.tolist(), TRUTH),
        (pd.Series(P), None, YES),
        (P[:, None], NEW, YES.astype(int)),
        (np.column_stack([1 - P, P]), None, TRUTH),
        (pd.DataFrame({"No": 1 - P, "Yes": P}), None, TRUTH),
    ],
)
def test_probabilities_in_any_form(arguments):
    result = bc.validate(*arguments)
    close(result.metrics, bc.validate(MLE, NEW, TRUTH).metrics)
    assert result.shift is None


def test_the_second_class_is_the_second_in_sorted_order_however_the_columns_come():
    result = bc.validate(pd.DataFrame({"Yes": P, "No": 1 - P}), None, TRUTH)
    close(result.metrics.loc["prevalence", "estimate"], 109 / 332)


def test_one_column_is_that_of_the_positive_class():
    close(
        bc.validate(1 - P, y=TRUTH, positive="No").metrics,
        bc.validate(MLE, NEW, TRUTH, positive="No").metrics,
    )


def test_a_classifier_from_elsewhere_is_not_refitted():
    peer = LogisticRegression(max_iter=1000).fit(X, y)
    before, result = peer.coef_.copy(), bc.validate(peer, NEW, TRUTH)
    area = metrics.roc_auc_score(YES, peer.decision_function(NEW))
    close(result.metrics.loc["auc", "estimate"], area)
    assert (peer.coef_ == before).all()
    with pytest.raises(bc.BayesclfError, match="not fitted"):
        bc.validate(bc.LDA(), NEW, TRUTH)


def test_weights_count_rows():
    weights = np.arange(332) % 4
    weighted = bc.validate(MLE, NEW, TRUTH, LOSS, by=NEW["age"] > 30, sample_weight=weights)
    rows = NEW.index.repeat(weights)
    repeated = bc.validate(MLE, NEW.loc[rows], TRUTH[rows], LOSS, by=NEW.loc[rows, "age"] > 30)
    close(weighted.by_subgroup, repeated.by_subgroup)
    close(weighted.gains(), repeated.gains())
    close(weighted.net_benefit(), repeated.net_benefit())
    close(weighted.shift["difference"], repeated.shift["difference"])


def test_tied_probabilities_against_every_pair():
    p = P.round(1).clip(0.05, 0.95)
    wins = (p[YES][:, None] > p[~YES]) + 0.5 * (p[YES][:, None] == p[~YES])
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    result = bc.validate(p, y=YES)
    close(result.metrics.loc["auc", ["estimate", "se"]], [wins.mean(), variance**0.5])
    close(result.net_benefit(0.2)["model"], ((p >= 0.2) * np.where(YES, 1, -0.25)).mean())


def test_gains_share_out_a_tie():
    gains = bc.validate([0.9, 0.5, 0.5, 0.1], y=[1, 1, 0, 0]).gains([0.25, 0.5, 1])
    close(gains, [[1, 1, 0.5, 2], [2, 1.5, 0.75, 1.5], [4, 2, 1, 1]])


def test_more_classes_are_scored_against_the_rest():
    x, labels = blobs(3, 4, rows=600)
    fitted = bc.LDA().fit(x[:300], labels[:300])
    x, labels = x[300:], labels[300:]
    p, result = fitted.predict_proba(x), bc.validate(fitted, x, labels)
    expected = {
        "auc": metrics.roc_auc_score(labels, p, multi_class="ovr"),
        "log_loss": metrics.log_loss(labels, p),
        "brier": metrics.brier_score_loss(labels, p),
        "accuracy": fitted.score(x, labels),
    }
    close(result.metrics.loc[[*expected], "estimate"], [*expected.values()])
    close(result.by_class.loc[2][:7], bc.validate(p[:, 2], y=labels == 2).metrics[:7])
    close(result.by_class.loc[2][:7], bc.validate(p[:, 2], y=labels, positive=2).metrics[:7])
    close(result.by_class.loc[1], bc.validate(fitted, x, labels, positive=1).metrics[:-2])
    recall = metrics.recall_score(labels, fitted.predict(x), average=None)
    close(result.by_class.xs("sensitivity", level="metric")["estimate"], recall)
    close(result.gains(1, positive=0)["events"], (labels == 0).sum())
    with refused("positive="):
        result.net_benefit()
    with refused("one column", "positive="):
        bc.validate(p[:, 0], y=labels)


def test_subgroups_and_their_gaps():
    site = pd.Categorical(
        np.where(NEW["age"] > 30, "old", "young"), ["young", "old", "few", "none"]
    )
    site[np.flatnonzero(YES)[:3]], site[-1] = "few", np.nan
    result = bc.validate(MLE, NEW.assign(site=site), TRUTH, LOSS, by="site")
    found, old = result.by_subgroup, np.asarray(site == "old")
    assert [*found.index.unique("site")] == ["young", "old", "few", "none", "(missing)"]
    alone = bc.validate(P[old], y=TRUTH[old], loss=LOSS)
    close(found.loc["old"], alone.metrics)
    close(result.subgroup("old").net_benefit(), alone.net_benefit())
    assert found.loc["none"].isna().all(axis=None)
    assert found.loc["few"].loc[["auc", "calibration_slope", "specificity"]].isna().all(axis=None)
    assert "The subgroup “none” has no rows." in result.notes
    assert any("auc" in note and "“few”" in note for note in result.notes)
    with refused("no rows"):
        result.subgroup("none")
    with refused("Did you mean 'old'"):
        result.subgroup("olde")


def test_subgroups_by_month_and_in_another_order():
    months = pd.Series(pd.period_range("2024-01", periods=2, freq="M").repeat(166))
    found = bc.validate(P, y=YES, by=months).by_subgroup
    close(found.loc[("2024-02", "prevalence"), "estimate"], YES[166:].mean())
    with pytest.warns(bc.BayesclfWarning, match="different order"):
        bc.validate(MLE, NEW, TRUTH, by=months[::-1])
    close(bc.validate(P[::-1], y=TRUTH[::-1]).metrics, bc.validate(P, y=YES).metrics)


def test_one_class_gives_gaps_and_a_warning():
    with pytest.warns(bc.BayesclfWarning, match="none of class 'Yes'"):
        result = bc.validate(MLE, NEW[~YES], TRUTH[~YES])
    found = result.metrics
    assert found.loc[["auc", "sensitivity", "calibration_intercept"]].isna().all(axis=None)
    close(found.loc["specificity", "estimate"], (P[~YES] < 0.5).mean())
    assert result.gains()["captured"].isna().all()
    assert "These rows cannot tell" in repr(result)
    with refused("only the class 'No'", "classes="):
        bc.validate(P[~YES], y=TRUTH[~YES])


def test_perfect_ranking_has_no_made_up_interval_or_slope():
    result = bc.validate([0.1, 0.2, 0.3, 0.7, 0.8, 0.9], y=[0, 0, 0, 1, 1, 1])
    assert result.metrics.loc["auc"].fillna(-1).tolist() == [1, -1, -1, -1]
    assert result.metrics.loc["calibration_slope"].isna().all()
    assert any("separate the classes" in note for note in result.notes)


def test_certainty_is_free_when_right_and_infinite_when_wrong():
    p, labels = np.append(P, [0, 1]), np.append(YES, [False, True])
    slope = bc.validate(p, y=labels).metrics.loc["calibration_slope"]
    close(slope[["estimate", "se"]], [0.95338187735, 0.11008870114], 1e-8)
    with pytest.warns(bc.BayesclfWarning, match="worse than the class proportions"):
        result = bc.validate(p, y=np.append(YES, [True, True]))
    assert result.metrics.loc["log_loss", "estimate"] == np.inf
    assert result.metrics.loc["calibration_slope"].isna().all()


def test_a_model_that_is_far_too_sure():
    log_odds = MLE.decision_function(NEW)
    proba = softmax(np.column_stack([0 * log_odds, 80 * log_odds]), axis=1)
    with pytest.warns(bc.BayesclfWarning, match="worse than the class proportions.*recalibrate"):
        result = bc.validate(proba, y=YES)
    found = result.metrics["estimate"]
    close(found[["auc", "calibration_slope"]], [0.86588225614, 0.95338187735 / 80])
    close(expit(80 * log_odds + found["calibration_intercept"]).sum(), 109, 1e-6)
    assert "too extreme" in " ".join(repr(result).split())


def test_a_slight_fault_in_very_many_rows_is_none():
    result = bc.validate(P, y=YES, sample_weight=10_000)
    assert result.metrics.loc["observed_over_expected", "upper"] < 1
    assert "No fault shows" in repr(result)


def test_training_rows_get_a_warning_in_any_order():
    with pytest.warns(bc.BayesclfWarning, match="fitted to"):
        bc.validate(MLE, X[::-1], y[::-1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"by": "agee"}, "Did you mean 'age'"),
        ({"by": [1, 2]}, "332 rows"),
        ({"positive": "yes "}, "There is no class"),
        ({"prob": 95}, "between 0 and 1"),
        ({"y": TRUTH[:9]}, "332 rows"),
        ({"y": TRUTH.replace("No", "Maybe")}, "'Maybe'"),
        ({"classifier": 100 * P}, "percentages"),
        ({"classifier": P, "X": None, "by": "age"}, "no table"),
        ({"classifier": P, "X": NEW[:5]}, "5 rows"),
    ],
)
def test_bad_input(arguments, words):
    with refused(words):
        bc.validate(**{"classifier": MLE, "X": NEW, "y": TRUTH} | arguments)


def test_bad_thresholds_and_shares():
    result = bc.validate(P, y=YES)
    with refused("below 1"):
        result.net_benefit([20])
    with refused("at most 1"):
        result.gains([500])


@pytest.mark.experiment
def test_intervals_cover_at_their_rate():
    # Over 300 runs, a true rate of 80% has a standard error of 2.3 points.
    assert validation_intervals.coverage(500, -0.5, runs=300, prob=0.8).between(0.73, 0.87).all()


def shifted_rows():
    rows, labels = mixed(2, rows=1600, missing=0.05)
    new = rows[800:].copy()
    new["height"] += rows["height"].std() / 2
    new.loc[new.index[:300], "colour"] = "red"
    new.loc[new.index[:300], "owner"] = np.nan
    return rows[:800], labels[:800], new, labels[800:]


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
@pytest.mark.parametrize("how", ["fit", "partial_fit", "additive", "saved"])
def test_shifted_columns_are_named(how, tmp_path):
    rows, labels, new, truth = shifted_rows()
    fitted = bc.AdditiveClassifier(interactions=0) if how == "additive" else bc.NaiveBayes()
    fitted.fit(rows, labels)
    if how == "partial_fit":
        fitted = bc.NaiveBayes().partial_fit(rows[:99], labels[:99])
        fitted.partial_fit(rows[99:], labels[99:])
    if how == "saved":
        fitted.save(tmp_path / "model.nc")
        fitted = bc.load(tmp_path / "model.nc")
    shift = bc.validate(fitted, new, truth).shift
    reasons = {"height": "mean", "colour": "levels", "owner": "missing", "weight": ""}
    assert shift["reason"].to_dict() == reasons
    assert shift["shifted"].tolist() == [True, True, True, False]
    moved = (new["height"].mean() - rows["height"].mean()) / rows["height"].std(ddof=0)
    close(shift.loc["height", "difference"], moved)
    red = [(own["colour"].dropna() == "red").mean() for own in (rows, new)]
    close(shift.loc["colour", ["training", "new"]].astype(float), red)


@pytest.mark.filterwarnings("ignore::bayesclf.BayesclfWarning")
def test_other_units_new_levels_and_empty_columns_are_shifts():
    rows, labels = mixed(2, rows=600)
    new = rows[300:].assign(colour="mauve", weight=np.nan)
    new["height"] = 3 * (new["height"] - rows["height"].mean()) + rows["height"].mean()
    result = bc.validate(bc.NaiveBayes().fit(rows[:300], labels[:300]), new, labels[300:])
    reasons = {"colour": "new levels", "height": "spread, range", "weight": "missing", "owner": ""}
    assert result.shift["reason"].to_dict() == reasons


def test_a_large_table_is_described_by_a_sample_that_follows_no_pattern():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(21_000, 20))
    x[:, 0] = np.arange(len(x)) % 2
    labels = rng.random(len(x)) < expit(x[:, 1])
    fitted = bc.LDA().fit(x[:20_000], labels[:20_000])
    shift = bc.validate(fitted, x[20_000:], labels[20_000:]).shift
    assert not shift["shifted"].any()
    close(shift.loc["x0", "training"], 0.5, 0.02)


def test_a_sparse_fit_cannot_tell_of_shift():
    fitted = bc.LogisticRegression().fit(sparse.csr_array(X.to_numpy()), y)
    result = bc.validate(fitted, sparse.csr_array(NEW.to_numpy()), TRUTH)
    assert result.shift is None
    assert "Not known" in repr(result)


def test_the_page(tmp_path):
    site = np.where(NEW["age"] > 30, "<b>old</b>", "young")
    result = bc.validate(MLE, NEW, TRUTH, LOSS, by=site, title="Clinic & co")
    result.save(tmp_path / "page.html")
    page = BeautifulSoup((tmp_path / "page.html").read_text(), "html.parser")
    assert page.h1.text == "Clinic & co"
    assert len(page.find_all("img")) == 4
    assert "0.826 to 0.905" in page.find(id="metrics").text
    assert "<b>old</b>" in page.find(id="subgroups").text
    assert "AUC 0.87" in result._repr_html_()


def test_the_curves_hold_the_numbers():
    import matplotlib.pyplot as plt

    false, true = bc.plots.roc(MLE, NEW, TRUTH).lines[0].get_data()
    close(np.trapezoid(true, false), 0.86588225614)
    thresholds, benefit = bc.plots.decision_curve(P, TRUTH).lines[0].get_data()
    close(benefit, [((t <= P) * np.where(YES, 1, t / (t - 1))).mean() for t in thresholds])
    caught = bc.plots.gains(P, TRUTH).lines[0].get_ydata()
    close(caught[1:], np.cumsum(YES[np.argsort(-P)]) / 109)
    plt.close("all")
