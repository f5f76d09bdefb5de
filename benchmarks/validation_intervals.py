"""How often the intervals of `validate` cover the truth, and its alarms are false.

python benchmarks/validation_intervals.py
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesclf as bc

LOSS = bc.LossMatrix([[0, 4], [1, 0]], ["clear", "treat"], [0, 1])


def sample(rng, rows, level):
    """Probabilities that are too extreme and too high, and what happened."""
    log_odds = rng.normal(level, 1.5, rows)
    return expit(log_odds), (rng.random(rows) < expit(0.8 * log_odds - 0.3)).astype(int)


def population(level):
    """The metrics of endless such rows: a fine grid, with each outcome at its own weight."""
    z = np.linspace(-7, 7, 20_001)
    log_odds, density = level + 1.5 * z, np.exp(-(z**2) / 2)
    chance = expit(0.8 * log_odds - 0.3)
    weights = np.concatenate([density * (1 - chance), density * chance])
    p, y = np.tile(expit(log_odds), 2), np.repeat([0, 1], len(z))
    return bc.validate(p, y=y, loss=LOSS, sample_weight=weights).metrics["estimate"]


def coverage(rows, level, runs, prob=0.95):
    rng, truth = np.random.default_rng(0), population(level)
    covered = []
    for _ in range(runs):
        p, y = sample(rng, rows, level)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bc.BayesclfWarning)
            found = bc.validate(p, y=y, loss=LOSS, prob=prob).metrics
        covered.append((found["lower"] <= truth) & (truth <= found["upper"]))
    return pd.DataFrame(covered).mean()


def table(rng, rows):
    """Columns that are hard on tests of shift: long tails, rare values, and many rare levels."""
    frame = {
        "normal": rng.normal(size=rows),
        "lognormal": rng.lognormal(0, 2, rows),
        "rare": (rng.random(rows) < 0.02).astype(float),
        "count": rng.poisson(1, rows),
        "colour": rng.choice(list("abcd"), rows, p=[0.7, 0.2, 0.08, 0.02]),
        "town": [f"t{k}" for k in rng.zipf(1.6, rows).clip(max=60)],
        "patchy": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
    }
    return pd.DataFrame(frame), (rng.random(rows) < expit(frame["normal"])).astype(int)


def false_alarms(training_rows, new_rows, runs):
    """The share of runs in which some column is said to have shifted, though none has."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(runs):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bc.BayesclfWarning)
            fitted = bc.NaiveBayes().fit(*table(rng, training_rows))
            alarms += bc.validate(fitted, *table(rng, new_rows)).shift["shifted"].any()
    return alarms / runs


if __name__ == "__main__":
    cases = {"200 rows": (200, -0.5), "1,000 rows": (1000, -0.5), "1,000, rare": (1000, -4.0)}
    found = pd.DataFrame({name: coverage(*case, runs=1000) for name, case in cases.items()})
    print(found.to_string(float_format="{:.1%}".format))
    for sizes in ((200, 200), (2000, 100), (300, 3000)):
        print(f"False alarms of shift, {sizes} rows: {false_alarms(*sizes, runs=300):.1%}")
