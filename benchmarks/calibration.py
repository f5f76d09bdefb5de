"""Simulation-based calibration of every model and method, and the coverage of intervals.

Each replication draws parameters from the prior and rows from those, with SciPy alone, and then
fits. If the posterior is right, the truth's rank among its draws is uniform.
One more row is simulated, to rank its true class probability among `predict_draws` and to see
whether `predict_interval` covers it. The wrong posterior counts every row twice.

    python benchmarks/calibration.py [METHOD ...] [MODEL ...]
"""

import sys
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special, stats

import bayesclf as bc
from bayesclf._data.design.design import Design
from bayesclf._data.design.naming import with_names
from bayesclf._estimators.access import fit_of
from bayesclf._models.logistic.additive.columns import main_effects, search_sample
from bayesclf._models.logistic.from_data import logistic_model

REPLICATIONS = {"exact": 1000, "laplace": 500, "mcmc": 60}
LEAST_P = 0.001  # for a model and method, after Bonferroni's correction
ROWS, FREEDOM, MEAN_ROWS, MEAN_COUNT = 30, 4.0, 1.0, 2.0
CONJUGATE = bc.priors.NormalInverseWishart(covariance_rows=FREEDOM, mean_rows=MEAN_ROWS)
NORMAL = bc.priors.Normal(scale=1.0, intercept_scale=1.0)
FAMILIES = dict(
    enumerate(["gaussian", "bernoulli", "categorical", "poisson", "multinomial", "multinomial"])
)


def pinned(kind):
    """The same classifier with a prior at centre 0 and scale 1, instead of those of the data."""

    class Pinned(kind):
        def _make_model(self, training, prior):
            model = super()._make_model(training, prior)
            centres = dict.fromkeys(model.design.varying, 0.0)
            design = model.design.with_units(centres, dict.fromkeys(centres, 1.0))
            if kind is bc.NaiveBayes:
                model = replace(model, poisson_mean=np.array([MEAN_COUNT]))
            pinned = replace(model.conjugate_prior, spread=1.0)
            return replace(model, design=design, conjugate_prior=pinned)

    return Pinned


@dataclass
class World:
    """True parameters, named as in `params_`, and rows of which the last is the new one."""

    truth: dict
    X: np.ndarray
    y: np.ndarray
    log_scores: np.ndarray  # (class,), of the new row

    @property
    def usable(self):
        """Selecting on the data alone leaves the ranks uniform."""
        return len(set(self.y[:-1])) == len(self.log_scores) and np.ptp(self.X[:-1], axis=0).all()


def gaussian_world(rng, shared, classes=2, d=2):
    shares = rng.dirichlet(np.ones(classes))
    wishart = stats.invwishart(d + FREEDOM, FREEDOM * np.eye(d))
    covariance = wishart.rvs(classes, random_state=rng)[[0] * classes if shared else slice(None)]
    mean = np.array([rng.multivariate_normal(np.zeros(d), own / MEAN_ROWS) for own in covariance])
    y = rng.choice(classes, ROWS + 1, p=shares)
    X = np.array([rng.multivariate_normal(mean[k], covariance[k]) for k in y])
    density = [
        stats.multivariate_normal.logpdf(X[-1], mean[k], covariance[k]) for k in range(classes)
    ]
    truth = {"class_prior": shares, "mean": mean, "covariance": covariance[0 if shared else ...]}
    return World(truth, X, y, np.log(shares) + density)


def robust_world(rng):
    normal, df = gaussian_world(rng, shared=False), 1 + rng.gamma(2, 10)
    shares, location, scale = normal.truth.values()
    classes = [stats.multivariate_t(location[k], scale[k], df, seed=rng) for k in range(2)]
    X = np.array([classes[k].rvs() for k in normal.y])
    truth = {"class_prior": shares, "location": location, "scale_matrix": scale, "df": df}
    return World(truth, X, normal.y, np.log(shares) + [own.logpdf(X[-1]) for own in classes])


def naive_world(rng):
    shares = rng.dirichlet(np.ones(2))
    variance = stats.invgamma.rvs((1 + FREEDOM) / 2, scale=FREEDOM / 2, size=2, random_state=rng)
    mean, sd = rng.normal(0, np.sqrt(variance / MEAN_ROWS)), np.sqrt(variance)
    flag, rate = rng.beta(2, 2, 2), rng.gamma(2, MEAN_COUNT, 2)
    levels, words = rng.dirichlet([2, 2, 2], 2), rng.dirichlet([2, 2], 2)
    y = rng.choice(2, ROWS + 1, p=shares)
    cells = [rng.normal(mean[y], sd[y]), rng.random(len(y)) < flag[y]]
    cells += [rng.multinomial(1, levels[y]).argmax(axis=1), rng.poisson(rate[y])]
    X = np.column_stack([*cells, rng.multinomial(3, words[y])])
    if len(set(X[:-1, 2])) < 3:
        return naive_world(rng)
    new = X[-1]
    scores = np.log(shares * levels[:, int(new[2])]) + stats.norm.logpdf(new[0], mean, sd)
    scores += stats.bernoulli.logpmf(new[1], flag) + stats.poisson.logpmf(new[3], rate)
    truth = {
        "class_prior": shares,
        "mean": mean,
        "variance": variance,
        "bernoulli_probability": flag,
        "level_probability": levels,
        "poisson_rate": rate,
        "multinomial_probability": words,
    }
    return World(truth, X, y, scores + np.log(words) @ new[4:])


def logistic_world(rng, classes, d=2):
    # The prior is scaled to the features alone, so standard ones fix it.
    X = rng.normal(size=(ROWS + 1, d))
    X = (X - X[:-1].mean(axis=0)) / X[:-1].std(axis=0)
    # Independent scores of variance 1/2 give every log-odds a variance of 1.
    weights = rng.normal(0, np.sqrt(0.5), (classes, 1 + d))
    scores = weights[:, 0] + X @ weights[:, 1:].T
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    shown = weights[1] - weights[0] if classes == 2 else weights - weights.mean(axis=0)
    return World({"intercept": shown[..., 0], "coef": shown[..., 1:]}, X, y, scores[-1])


def multilevel_world(rng, groups=5):
    x, group = rng.normal(size=ROWS + 1), np.arange(ROWS + 1) % groups
    x = (x - x[:-1].mean()) / x[:-1].std()
    truth = {"intercept": rng.normal(), "coef": rng.normal(), "group_sd": abs(rng.normal())}
    truth["group_effect"] = rng.normal(0, truth["group_sd"], groups)
    log_odds = truth["intercept"] + truth["coef"] * x + truth["group_effect"][group]
    y = (log_odds + rng.logistic(size=len(x)) > 0).astype(int)
    return World(truth, np.column_stack([group, x]), y, np.array([0, log_odds[-1]]))


def ordinal_world(rng, classes=3, d=2):
    X = rng.normal(size=(ROWS + 1, d))
    X = (X - X[:-1].mean(axis=0)) / X[:-1].std(axis=0)
    cuts = np.append(0, np.abs(rng.normal(size=classes - 2)).cumsum())
    truth = {"coef": rng.normal(size=d), "cutpoints": cuts - cuts.mean() - rng.normal()}
    latent = X @ truth["coef"]
    y = np.searchsorted(truth["cutpoints"], latent + rng.logistic(size=len(X)))
    p = np.diff(special.expit(truth["cutpoints"] - latent[-1]), prepend=0, append=1)
    return World(truth, X, y, np.log(p))


class PinnedAdditive(bc.AdditiveClassifier):
    """With every scale fixed, so that its prior depends on the features alone."""

    def _make_model(self, training, prior):
        terms = main_effects(training, search_sample(training))
        terms = with_names(term.with_scales(np.full(term.width, 0.5)) for term in terms)
        return logistic_model(training, Design(training.schema, terms), NORMAL)


def additive_world(rng, d=2):
    # The basis functions are the model's own; the rows are simulated apart from it.
    X = rng.normal(size=(ROWS + 1, d))
    design = fit_of(PinnedAdditive().fit(X[:-1], np.arange(ROWS) % 2)).design
    curves = [
        term.at(column) @ rng.normal(0, term.sd, term.width)
        for term, column in zip(design.terms, X.T, strict=True)
    ]
    truth = {"intercept": rng.normal(), "term_sd": np.std(np.array(curves)[:, :-1], axis=1)}
    log_odds = truth["intercept"] + sum(curves)
    y = (log_odds + rng.logistic(size=len(X)) > 0).astype(int)
    return World(truth, X, y, np.array([0, log_odds[-1]]))


def one_vs_rest(**settings):
    return bc.OneVsRest(bc.LogisticRegression(prior=NORMAL, **settings))


logistic = partial(bc.LogisticRegression, prior=NORMAL)
MODELS = {
    "QDA": (partial(pinned(bc.QDA), prior=CONJUGATE), partial(gaussian_world, shared=False)),
    "LDA": (partial(pinned(bc.LDA), prior=CONJUGATE), partial(gaussian_world, shared=True)),
    "Naive Bayes": (partial(pinned(bc.NaiveBayes), FAMILIES, 1.0, prior=CONJUGATE), naive_world),
    "Logistic": (logistic, partial(logistic_world, classes=2)),
    "Softmax": (logistic, partial(logistic_world, classes=3)),
    # With more classes, one-vs-rest is no model from which rows could be simulated.
    "One-vs-rest": (one_vs_rest, partial(logistic_world, classes=2)),
    "Multilevel": (partial(bc.MultilevelLogisticRegression, 0, prior=NORMAL), multilevel_world),
    "Robust": (partial(pinned(bc.RobustDiscriminant), prior=CONJUGATE), robust_world),
    "Ordinal": (partial(bc.OrdinalRegression, prior=NORMAL), ordinal_world),
    "Additive": (PinnedAdditive, additive_world),
}
CONJUGATE_MODELS = ("QDA", "LDA", "Naive Bayes")


def replicate(model, method, replications, counted=1.0, seed=0):
    """Ranks (replication, quantity) between 0 and 1, and the coverage of 90% intervals."""
    make, simulate = MODELS[model]
    rng, ranks, covered = np.random.default_rng([seed, list(MODELS).index(model)]), [], []
    while len(ranks) < replications:
        if not (world := simulate(rng)).usable:
            continue
        classifier = make(method=method, draws=500, chains=1, random_state=rng, progress=False)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bc.BayesclfWarning)  # every fit counts, good or bad
            classifier.fit(world.X[:-1], world.y[:-1], np.full(ROWS, counted))
            draws = {"p": classifier.predict_draws(world.X[-1:]).to_numpy()[:, :, 0]}
            interval = classifier.predict_interval(world.X[-1:]).isel({"row": 0, "class": 0})
        draws |= {name: classifier.idata_["posterior"][name].to_numpy() for name in world.truth}
        truth = world.truth | {"p": special.softmax(world.log_scores)}
        below = [(draws[k].reshape(500, -1) < np.ravel(v)).sum(axis=0) for k, v in truth.items()]
        below = np.concatenate(below)
        ranks.append((below + rng.random(len(below))) / 501)
        covered.append(interval["lower"].item() <= truth["p"][0] <= interval["upper"].item())
    return np.array(ranks), np.mean(covered)


def uniformity(ranks):
    """A p-value from each quantity's Kolmogorov-Smirnov test and a test of its spread."""
    squares = np.square(stats.norm.ppf(ranks)).sum(axis=0)
    spread = 2 * np.minimum(stats.chi2.cdf(squares, len(ranks)), stats.chi2.sf(squares, len(ranks)))
    every = np.append(stats.kstest(ranks, "uniform").pvalue, spread)
    return min(1.0, every.min() * len(every))


def report(model, method, replications, counted=1.0):
    ranks, coverage = replicate(model, method, replications, counted)
    p, name = uniformity(ranks), method if counted == 1 else f"{method}, wrong"
    verdict = "passes" if p > LEAST_P else "fails"
    print(
        f"| {model} | {name} | {replications} | {p:.2g} | {verdict} | {coverage:.1%} |", flush=True
    )


if __name__ == "__main__":
    print("| Model | Method | Replications | p | Calibration | Coverage |\n" + "|---" * 6 + "|")
    methods, models = (
        [n for n in names if n in sys.argv] or names for names in ([*REPLICATIONS, "wrong"], MODELS)
    )
    for method in methods:
        for model in models:
            if method == "wrong":
                report(model, "exact" if model in CONJUGATE_MODELS else "laplace", 500, counted=2.0)
            elif method != "exact" or model in CONJUGATE_MODELS:
                report(model, method, REPLICATIONS[method])
