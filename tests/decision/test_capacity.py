import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from support import close, refused, table

import bayesclf as bc

CALLS = bc.LossMatrix([[0, 100], [10, 50]], ["wait", "call"], ["kept", "lost"])
# A call saves 60 p - 10: here 44, -4, 20, 32, 20 and 2.
LEAVE = np.array([0.9, 0.1, 0.5, 0.7, 0.5, 0.2])
P = pd.DataFrame({"kept": 1 - LEAVE, "lost": LEAVE})


def least_total(risks, limits):
    """By a linear programme, in which a row may even be shared among actions."""
    rows, actions = risks.shape
    one_each = sparse.kron(sparse.eye_array(rows), np.ones((1, actions)))
    counts = np.tile(np.eye(actions)[list(limits)], rows)
    return linprog(risks.ravel(), counts, list(limits.values()), one_each, np.ones(rows)).fun


def random_problem(seed):
    rng = np.random.default_rng(seed)
    rows, actions, classes = rng.choice([1, 7, 40, 260]), rng.integers(2, 7), rng.integers(2, 4)
    shape = (rows, actions, classes) if seed % 3 == 0 else (actions, classes)
    if seed % 2:  # ties of every kind
        p, losses = rng.multinomial(4, np.ones(classes) / classes, rows) / 4, rng.poisson(2, shape)
    else:
        p, losses = rng.dirichlet(np.ones(classes), rows), rng.normal(size=shape)
    limited = rng.permutation(actions)[: rng.integers(1, actions + 1)].tolist()
    if len(limited) == actions:
        sizes = rng.multinomial(rows + rng.choice([0, 3]), rng.dirichlet(np.ones(actions)))
    else:
        sizes = rng.integers(0, rows // actions + 2, len(limited))
    return p, bc.LossMatrix(losses, range(actions)), dict(zip(limited, sizes, strict=True))


@pytest.mark.parametrize("seed", range(36))
def test_the_total_and_the_shadow_prices_are_a_linear_programmes(seed):
    p, loss, limits = random_problem(seed)
    result = bc.decide(p, loss, capacity=limits)
    risks = bc.decision.conditional_risk(p, loss).to_numpy()
    least = least_total(risks, limits)
    close(risks[np.arange(len(p)), result["action"]], result["risk"])
    close(result["risk"].sum(), least)
    for action, limit in limits.items():
        assert (result["action"] == action).sum() <= limit
        saved = least - least_total(risks, limits | {action: limit + 1})
        close(result.attrs["shadow_prices"][action], saved)


def test_many_rows_and_actions_that_stand_in_for_each_other():
    p = np.random.default_rng(0).beta(2, 3, 4_000)
    losses = np.array([[0, 100], [10, 50], [11, 51], [25, 20]])
    limits = {1: 700, 2: 900, 3: 300}
    result = bc.decide(np.c_[1 - p, p], losses, capacity=limits)
    assert result["action"].value_counts().to_dict() == {0: 2_100, **limits}
    close(result["risk"].sum(), least_total(np.c_[1 - p, p] @ losses.T, limits), 1e-6)


@pytest.mark.parametrize(
    ("limit", "called", "worth"),
    [
        (0, [], 44),
        (2, [0, 3], 20),
        (3, [0, 2, 3], 20),  # of two equal rows, the earlier
        (4.0, [0, 2, 3, 4], 2),
        (5, [0, 2, 3, 4, 5], 0),
        (10**30, [0, 2, 3, 4, 5], 0),  # a call that loses is not made
    ],
)
def test_calls_go_where_they_save_most(limit, called, worth):
    result = bc.decide(P, CALLS, capacity={"call": limit})
    assert result.index[result["action"] == "call"].tolist() == called
    assert result.attrs["shadow_prices"] == {"call": pytest.approx(worth)}


def test_without_a_loss_the_classes_are_limited():
    X, y = table("pima_train")
    classifier = bc.LDA().fit(X, y)
    result = classifier.decide(X, capacity={"Yes": 10})
    assert {*result.index[result["action"] == "Yes"]} == {*result["p_Yes"].nlargest(10).index}
    cost = classifier.realised_cost(X, y, capacity={"Yes": 10}).loc["minimum risk", "cost"]
    close(cost, (result["action"] != y).mean())


def test_stability_charges_a_call_its_shadow_price():
    leave = np.array([[0.95, 0.3, 0.2], [0.85, 0.3, 0.7], [0.9, 0.3, 0.6], [0.3, 0.3, 0.5]])
    draws = np.stack([1 - leave, leave], axis=2)
    # The means are 0.75, 0.3 and 0.5, so the price is 20, and a call pays from p = 0.5 up.
    result = bc.decide(draws, CALLS, capacity={"call": 1}, uncertainty=True)
    assert result["action"].tolist() == ["call", "wait", "wait"]
    close(result.attrs["shadow_prices"]["call"], 20)
    close(result["stability"], [0.75, 1, 0.5])
    close(result["evpi_parameters"], [12 / 4, 0, (12 + 6) / 4])
    close(result["evpi_class"], [0.25 * 30, 0.3 * 30, 0.5 * 30])
    closed = bc.decide(draws, CALLS, capacity={"call": 0}, uncertainty=True)
    close(closed[["stability", "evpi_class"]], [[1, 0]] * 3)


def test_every_rule_that_is_costed_keeps_to_the_limit():
    y = ["lost", "kept"] * 3
    costs = bc.decision.realised_cost(P, y, CALLS, capacity={"call": 2})
    assert costs.index.tolist() == ["minimum risk", "zero-one", "call at random", "always wait"]
    # Calling all would cost 180 and none 300; the rows 0 and 3 cost 260.
    close(costs["cost"] * 6, [260, 260, 180 / 3 + 300 * 2 / 3, 300])
    close(costs["saving"] * 6, [0, 0, 0, -40])
    with refused("capacity", "sample weights"):
        bc.decision.realised_cost(P, y, CALLS, capacity={"call": 2}, sample_weight=[2] * 6)


@pytest.mark.parametrize(
    ("capacity", "phrase"),
    [
        ({"call": 2, "wait": 3}, "to 5 rows in all, but 6"),
        ({"cal": 2}, "Did you mean 'call'?"),
        *(({"call": bad}, "whole number") for bad in (-1, 0.5, np.nan, np.inf, "2", True, None)),
        (2, "{'call': 500}"),
    ],
)
def test_a_capacity_that_cannot_be_used(capacity, phrase):
    with refused("capacity", phrase):
        bc.decide(P, CALLS, capacity=capacity)


def test_dask_is_refused_rather_than_limited_by_partition():
    frames = pytest.importorskip("dask.dataframe")
    X, y = table("pima_train")
    with refused("whole table"):
        bc.LDA().fit(X, y).decide(frames.from_pandas(X, npartitions=2), capacity={"Yes": 10})
