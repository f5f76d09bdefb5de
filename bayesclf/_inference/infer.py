"""One entry for each method, which imports PyMC only if that method needs it."""

from bayesclf._core.compat import before_importing_pymc
from bayesclf._core.errors import InputError
from bayesclf._data.rows import Rows
from bayesclf._inference.laplace import resample
from bayesclf._inference.posterior import ExactPosterior, Posterior
from bayesclf._inference.protocol import Model

Shape = tuple[int, int]  # chains, and draws in each


def point(model: Model, rows: Rows, shortcuts: bool) -> Posterior:
    if shortcuts and (mode := model.mode(rows)):
        return Posterior.point(mode)
    before_importing_pymc()
    from bayesclf._inference.map import optimise

    return Posterior.point(optimise(model, rows))


def exact(model: Model, rows: Rows, shape: Shape, seed: int) -> Posterior:
    if (conjugate := model.conjugate(rows)) is None:
        raise InputError(
            'A full covariance has no exact posterior when rows have missing cells. Use "mcmc", '
            '"laplace" or "map", which integrate them out, or NaiveBayes, or drop those rows.'
        )
    return ExactPosterior(conjugate, model, shape, seed)


def laplace(model: Model, rows: Rows, shape: Shape, seed: int, shortcuts: bool) -> Posterior:
    if not (shortcuts and (target := model.expand(rows))):
        before_importing_pymc()
        from bayesclf._inference.map import expand

        target = expand(model, rows, shortcuts)
    return resample(target, shape, seed)


def mcmc(
    model: Model, rows: Rows, shape: Shape, seed: int, progress: bool, shortcuts: bool
) -> Posterior:
    before_importing_pymc()
    from bayesclf._inference.nuts import sample

    return sample(model, rows, shape, seed, progress, shortcuts)
