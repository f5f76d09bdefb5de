"""A saving is credited to the model only if it comes from the model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import DATA, close, refused, table

import bayesclf as bc

X, y = table("pima_train")
NEW, TRUTH = table("pima_test")
MODEL = bc.LogisticRegression().fit(X, y)
P, YES = MODEL.predict_proba(NEW)[:, 1], (TRUTH == "Yes").to_numpy()
CALLS = bc.LossMatrix([[0, "10*fee"], [15, "7*fee + 15"]], ["wait", "call"], ["no", "yes"])
QUICK = {"method": "map", "models": ["logistic"], "progress": False}


def words(result):
    return " ".join(repr(result).split())


def noise():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=1000), "fee": rng.lognormal(3, 1, 1000)})
    return rows, np.where(rng.permutation(1000) < 200, "yes", "no")


def test_equal_probabilities_save_nothing_though_the_losses_differ_by_row():
    rows, labels = noise()
    result = bc.validate(np.full(1000, 0.2), rows, labels, CALLS)
    close(result.metrics.loc["saving", "estimate"], 0)
    called, left = rows["fee"] > 25, labels == "yes"  # where 0.2 x 3 fees exceed 15
    cost = np.where(called, 15 + 7 * rows["fee"] * left, 10 * rows["fee"] * left).mean()
    close(result.costs.loc["the losses alone", "cost"], cost)
    close(result.metrics.loc["sensitivity", "estimate"], called[left].mean())


def test_the_report_gives_a_useless_model_no_sure_saving():
    answer = words(bc.report(*noise(), loss=CALLS, **QUICK))
    assert "by each row's losses alone" in answer
    assert "Between" not in answer


def test_test_rows_of_one_class_give_no_advice():
    answer = words(bc.report(X, y, test=(NEW[~YES], TRUTH[~YES]), **QUICK))
    assert "What does it save? These rows cannot tell" in answer
    assert "Keep it simple" not in answer


def test_an_action_that_pays_for_few_rows_still_has_a_sensitivity():
    loss = bc.LossMatrix([[0, "age"], [10, "0.7*age + 10"]], ["wait", "call"], ["No", "Yes"])
    found = bc.validate(MODEL, NEW, TRUTH, loss).metrics
    close(found.loc["sensitivity", "estimate"], (0.3 * NEW["age"] * P > 10)[YES].mean())


def test_validation_under_a_limit():
    loss, old = bc.LossMatrix([[0, 4], [1, 0]], ["clear", "treat"], ["No", "Yes"]), NEW["age"] > 30
    result = bc.validate(MODEL, NEW, TRUTH, loss, by=old, capacity={"treat": 40})
    treated = np.sort(P)[-40] <= P
    incurred = np.where(treated, ~YES, 4 * YES)
    at_random = (40 * (~YES).mean() + 292 * 4 * YES.mean()) / 332
    close(
        result.metrics.loc[["cost", "saving"], "estimate"],
        [incurred.mean(), at_random - incurred.mean()],
    )
    close(result.by_subgroup.loc[(True, "cost"), "estimate"], incurred[old].mean())
    assert result.threshold is None
    assert "“treat” at random" in words(result)


def test_the_command_validates_under_a_limit(command, tmp_path):
    MODEL.save(tmp_path / "model.nc")
    flags = ["--target", "type", "--capacity", "Yes=40", "--out", tmp_path / "page.html"]
    flags += ["--metrics", tmp_path / "metrics.csv"]
    assert command("validate", tmp_path / "model.nc", DATA / "pima_test.csv", *flags)[0] == 0
    found = pd.read_csv(tmp_path / "metrics.csv", index_col="metric")["estimate"]
    close(found["ppv"], YES[np.argsort(-P)[:40]].mean())


def test_rows_that_a_recalibration_or_a_stack_has_seen():
    result = bc.validate(MODEL.recalibrate(NEW, TRUTH), NEW, TRUTH)
    assert "recalibrated on these very rows" in result.notes[0]
    assert "No fault shows" not in words(result)
    with pytest.warns(bc.BayesclfWarning, match="fitted to"):
        bc.validate(bc.Stack({"only": MODEL}, {"only": 1}), X, y)


def test_losses_in_another_order_than_the_probabilities():
    loss = bc.LossMatrix([[0, "0.02*glu"], [1, 0]], ["clear", "treat"], ["No", "Yes"])
    ordered = pd.Series(P).sort_values()
    with pytest.warns(bc.BayesclfWarning, match="different order"):
        bc.validate(ordered, NEW, TRUTH[ordered.index], loss)


def test_bands_that_miss_some_rows_and_a_model_that_wants_only_its_columns():
    rows = NEW.assign(band=pd.cut(NEW["age"], [21, 30, 100]))
    result = bc.validate(LogisticRegression(max_iter=1000).fit(X, y), rows, TRUTH, by="band")
    assert [*result.by_subgroup.index.unique("band")] == ["(21, 30]", "(30, 100]", "(missing)"]


def test_a_column_named_after_a_class_is_that_class():
    close(
        bc.validate(pd.Series(1 - P, name="No"), y=TRUTH).metrics, bc.validate(P, y=TRUTH).metrics
    )
    with pytest.warns(bc.BayesclfWarning, match="worse than"):
        assert "another class's" in words(bc.validate(1 - P, y=TRUTH))


@pytest.mark.parametrize("form", ["{month:02}.{year}", "{month}{year}", "{year}.{month}"])
@pytest.mark.parametrize("kind", [str, float])
def test_months_that_do_not_sort_as_numbers_are_refused(form, kind):
    months = [kind(form.format(month=1 + at % 12, year=2023 + at // 100)) for at in range(200)]
    with refused("do not sort by time"):
        bc.out_of_sample(bc.LDA(), X, y, cv="later", groups=months, folds=3)


@pytest.mark.parametrize("step", [0.01, 0.25, 1])
def test_numbers_that_rise_with_time_are_taken(step):
    periods = 2023 + step * (1 + np.arange(200) // 17)
    assert bc.out_of_sample(bc.LDA(), X, y, cv="later", groups=periods, folds=3).sizes["row"] < 200
