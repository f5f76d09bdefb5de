"""The jobs of docs/how-to/command-line.md, run as written on simulated files of known risks."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import root
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from support import ROOT, close

import bayesclf as bc

RECIPES = (ROOT / "docs/how-to/command-line.md").read_text()


@pytest.fixture
def follow(command, tmp_path, monkeypatch):
    """Runs a recipe with the loss file that it shows. Gives all that its commands print."""
    monkeypatch.chdir(tmp_path)

    def run(heading):
        section = RECIPES.partition(f"## {heading}")[2].partition("\n## ")[0]
        for losses in re.findall(r"```csv\n(.*?)```", section, re.DOTALL):
            Path("loss.csv").write_text(losses)
        printed = ""
        for script in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
            for line in script.replace("\\\n", "").splitlines():
                status, output, errors = command(*shlex.split(line)[1:])
                assert status == 0, errors
                printed += output + errors
        return printed

    return run


def metrics(path):
    return pd.read_csv(path, index_col="metric")


def logistic_mle(columns, events):
    """The intercept, then the slopes."""
    x = np.c_[np.ones(len(events)), columns]
    return root(lambda beta: x.T @ (events - expit(x @ beta)), np.zeros(x.shape[1])).x


def customers(size, rng):
    tenure, fee = rng.integers(1, 72, size), rng.uniform(20, 120, size).round(2)
    contract = rng.choice(["monthly", "yearly"], size)
    risk = expit(-1.5 - 0.04 * tenure + 0.02 * fee + 1.1 * (contract == "monthly"))
    rows = {"customer": [f"{number:06}" for number in range(size)], "tenure": tenure}
    rows |= {"fee": [f"${each:.2f}" for each in fee], "contract": contract}
    rows |= {"region": rng.choice(["north", " south"], size)}
    rows |= {"churn": np.where(rng.random(size) < risk, "yes", "no")}
    frame = pd.DataFrame(rows).astype(object)
    frame.loc[::97, "tenure"] = "n/a"
    return frame, risk, fee


def test_a_churn_campaign_with_a_fixed_number_of_calls(follow):
    rng = np.random.default_rng(1)
    (past, _, _), (recent, recent_risk, _), (now, risk, fee) = (
        customers(size, rng) for size in (3_000, 1_500, 4_000)
    )
    Path("last_year.csv").write_text("Customers, exported 3 May\n\n" + past.to_csv(index=False))
    recent.to_csv("last_month.csv", index=False)
    now.drop(columns="churn").to_csv("customers.csv", index=False, encoding="utf-8-sig")
    printed = follow("A churn campaign")

    auc = metrics("metrics.csv").loc["auc", "estimate"]
    close(auc, roc_auc_score(recent["churn"], recent_risk), 0.01)
    page = Path("validation.html").read_text()
    assert f"AUC {auc:.2f}" in page
    assert "yearly" in page
    calls = pd.read_csv("calls.csv", dtype={"customer": str})
    assert calls["customer"].tolist() == now["customer"].tolist()
    called, saving = calls["action"] == "call", 3 * fee * calls["p_yes"] - 15
    assert {*calls.index[called]} == {*saving.nlargest(500).index}
    assert f"lower the total expected loss by {saving.nlargest(501).min():.6g}." in printed
    true_saving = 3 * fee * risk - 15
    assert true_saving[called].sum() > 0.98 * np.sort(true_saving)[-500:].sum()
    assert calls.loc[called, "reason_1"].str.contains("raises the odds of yes").mean() > 0.95


def loans(size, rng):
    debt, years = rng.uniform(0, 0.6, size).round(3), rng.integers(0, 25, size)
    risk = expit(-2.6 + 5 * debt - 0.06 * years)
    rows = {"loan": [f"L{number}" for number in range(size)], "debt ratio": debt}
    rows |= {"years employed": years, "amount": rng.lognormal(9, 0.8, size).round(-1) + 500.5}
    return pd.DataFrame(rows).assign(outcome=np.where(rng.random(size) < risk, "bad", "good")), risk


def test_loan_approval_with_a_loss_that_depends_on_the_amount(follow):
    rng = np.random.default_rng(2)
    (past, _), (recent, _), (new, risk) = (loans(size, rng) for size in (3_000, 1_500, 1_000))
    files = {"loans": past, "recent_loans": recent, "applications": new.drop(columns="outcome")}
    for name, rows in files.items():
        # As a German spreadsheet saves them: 12.500,50 €
        amounts = [f"{each:,.2f} €".translate({44: 46, 46: 44}) for each in rows["amount"]]
        german = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
        rows.assign(amount=amounts).to_csv(f"{name}.csv", index=False, **german)
    follow("Loan approval")

    features = ["debt ratio", "years employed"]
    intercept, *slopes = logistic_mle(past[features], past["outcome"] == "bad")

    def loss_of_lending(rows, p_bad):
        return p_bad * 0.6 * rows["amount"] + (1 - p_bad) * (50 - 0.15 * rows["amount"])

    lent = loss_of_lending(recent, expit(intercept + recent[features] @ slopes)) < 0
    cost = (lent * loss_of_lending(recent, 1.0 * (recent["outcome"] == "bad"))).mean()
    found = metrics("metrics.csv")
    assert found.loc["cost", "estimate"] == pytest.approx(cost, rel=0.01)
    assert found.loc["saving", "lower"] > 0
    assert "Loan approval" in Path("validation.html").read_text()
    decided = pd.read_csv("decisions.csv")
    close(decided["p_bad"], expit(intercept + new[features] @ slopes), 0.001)
    close(decided["risk_lend"], loss_of_lending(new, decided["p_bad"]), 1e-8)
    assert ((decided["action"] == "lend") == (decided["risk_lend"] < 0)).all()
    true_loss = loss_of_lending(new, risk)
    assert true_loss[decided["action"] == "lend"].sum() < 0.97 * true_loss.clip(upper=0).sum()


def patients(size, rng, intercept=0.0, slope=1.0):
    age, lactate = rng.normal(65, 12, size).round(), rng.lognormal(0.5, 0.5, size).round(1)
    risk = expit(intercept + slope * (-2 + 0.06 * (age - 65) + 0.9 * (lactate - 2)))
    rows = {"patient": [f"P-{number}" for number in range(size)], "age": age, "lactate": lactate}
    rows |= {"sex": rng.choice(["f", "m"], size), "died": (rng.random(size) < risk) * 1}
    frame = pd.DataFrame(rows)
    frame.loc[::50, "lactate"] = -999
    return frame, risk


def test_a_clinical_model_is_checked_and_recalibrated_at_another_hospital(follow):
    rng = np.random.default_rng(3)
    patients(4_000, rng)[0].to_csv("our_hospital.csv", index=False)
    there = {name: patients(2_000, rng, 0.5, 0.7) for name in ("their_2023", "their_2024", "ward")}
    for name, (rows, _) in there.items():
        rows.iloc[:, ::-1].rename(columns=str.upper).to_csv(f"{name}.csv", index=False, sep="\t")
    printed = follow("A clinical risk model")

    verdicts = re.findall(r"Are the probabilities right\? ([^.]+)", printed)
    assert verdicts == ["No", "No fault shows"]
    before, after = metrics("before.csv"), metrics("after.csv")
    rows, ours = there["their_2023"][0].replace(-999, np.nan), bc.load("ours.nc")
    _, slope = logistic_mle(logit(ours.predict_proba(rows)[:, 1]), rows["died"])
    close(before.loc["calibration_slope", "estimate"], slope, 1e-6)
    close(bc.load("theirs.nc").summary().loc["slope", "estimate"], slope, 1e-6)
    assert before.loc["calibration_slope", "upper"] < 0.8
    assert before.loc["observed_over_expected", "lower"] > 1.5
    for name in "calibration_slope", "observed_over_expected":
        # The correction comes from as many rows, so has an error of the same size.
        close(after.loc[name, "estimate"], 1, 2 * np.sqrt(2) * after.loc[name, "se"])
    assert "recalibrated" in Path("after.html").read_text()
    decided, (_, risk) = pd.read_csv("decisions.csv"), there["ward"]
    assert np.median(np.abs(logit(decided["p_1"]) - logit(risk))) < 0.12
    assert ((decided["action"] == "monitor") == (decided["p_1"] >= 0.25)).all()
    assert (decided["lower_p_1"] < decided["upper_p_1"]).all()
