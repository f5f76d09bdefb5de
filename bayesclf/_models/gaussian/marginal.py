"""A fit for some numeric columns alone: as if the rest were missing, but quicker."""

from dataclasses import replace

from bayesclf._core.numerics import Array, symmetric_inverse
from bayesclf._inference.fit import Fit
from bayesclf._inference.posterior import ExactPosterior, Posterior


def marginal(fit: Fit, columns: Array) -> Fit:
    design, kept = fit.design.only(columns)
    prior, old, block = fit.model.conjugate_prior, fit.posterior, (..., kept[:, None], kept)
    if prior.given_guess is not None:
        prior = replace(prior, given_guess=prior.given_guess[block])
    model = replace(fit.model, design=design, conjugate_prior=prior)
    if isinstance(old, ExactPosterior):
        # The margin of a normal-inverse-Wishart is one too, with the same pseudo-rows.
        sums = old.conjugate.statistics
        some = {"means": sums["means"][:, kept], "squares": sums["squares"][block]}
        exact = ExactPosterior(model.conjugate_from({**sums, **some}), model, old.shape, old.seed)
        return replace(fit, model=model, posterior=exact)
    covariance = symmetric_inverse(old.parameters["precision"])[block]
    some = {"mu": old.parameters["mu"][..., kept], "precision": symmetric_inverse(covariance)}
    return replace(
        fit, model=model, posterior=Posterior({**old.parameters, **some}, old.statistics)
    )
