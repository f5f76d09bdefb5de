"""Losses and probabilities as people type and print them."""

import numpy as np
import pandas as pd
import pytest
from support import GX, GY, close, refused

import bayesclf as bc

LOSSES = pd.DataFrame([[0, 1], [5, 0]])
TRUTHS = ["y_true", "observed", "Reference", "truth", "Ground Truth", "trueLabel", "ACTUAL_CLASS"]
ACTIONS = ["y_pred", "estimate", "Predicted", "y_hat", "predictions", "PredictedLabel", "decision"]


@pytest.mark.parametrize(("truth", "action"), [*zip(TRUTHS, ACTIONS, strict=True)])
def test_either_axis_name_gives_away_a_transposed_loss(truth, action):
    for rows, columns in [(truth, action), (truth, None), (None, action)]:
        with refused("transposed"):
            bc.decide([0.7, 0.3], LOSSES.rename_axis(index=rows, columns=columns))
    decided = bc.decide([0.7, 0.3], LOSSES.rename_axis(index=truth, columns=action).T)
    assert decided["action"].item() == 1
    close(decided["risk"], 0.7)


@pytest.mark.parametrize("corner", ["y_true", "observed \\ predicted", "actual/predicted"])
def test_so_does_the_corner_of_a_file(corner, tmp_path):
    (tmp_path / "loss.csv").write_text(f"{corner},a,b\na,0,1\nb,5,0\n")
    with refused("transposed"):
        bc.LossMatrix.read(tmp_path / "loss.csv")


@pytest.mark.parametrize("rows", ["predicted \\ actual", "actual decision", "referral", "option"])
def test_other_names_are_taken_for_actions(rows):
    close(bc.LossMatrix(LOSSES.rename_axis(index=rows)).values, LOSSES)


@pytest.mark.parametrize(
    "p",
    [
        [0.333, 0.333, 0.333],
        [0.33, 0.33, 0.33],
        [0.1667] * 6,
        [0.13, 0.88],
        [0.00123, 0.333, 0.666],
        np.float32([0.333] * 3),
        np.float16([1 / 3] * 3),
    ],
)
def test_rounded_probabilities_are_rescaled(p):
    exact = np.array(p, dtype=float)
    close(bc.decide(p)["risk"], 1 - exact.max() / exact.sum())


@pytest.mark.parametrize(
    "p",
    [[0.5, 0.4], [0.5, 0.49], [0.6, 0.3, 0.2], [0.333, 0.333, 0.331], [0.0] * 300, [1.01, 0, 0]],
)
def test_a_gap_that_the_digits_do_not_explain_is_refused(p):
    with refused("do not sum to 1"):
        bc.decide(p)


def test_draws_and_proportions_may_be_rounded_too():
    draws = np.random.default_rng(0).dirichlet([5, 3, 2], (200, 4))
    found, exact = (bc.decide(p, uncertainty=True) for p in (draws.round(3), draws))
    close(found["risk"], exact["risk"], 1e-4)
    fitted = bc.LDA().fit(np.vstack([GX, GX + 1]), [*GY, *"bccc"])
    rounded, thirds = (fitted.predict_proba(GX, [share] * 3) for share in (0.333, 1 / 3))
    close(rounded, thirds)
