"""NUTS on a PyMC model, by nutpie."""

from typing import Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from bayesclf._compat import low_rank_adaptation
from bayesclf._data.rows import Rows
from bayesclf._errors import ConvergenceError
from bayesclf._inference.density import Density
from bayesclf._numerics import Array
from bayesclf._posterior import Posterior
from bayesclf._protocol import Model

# ArviZ's name for each of nutpie's statistics
_STATISTICS = {
    "acceptance_rate": "mean_tree_accept",
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "tree_depth": "depth",
}
_TUNING_DRAWS = 500
# Learning correlations needs several tuning draws for each parameter.
_LOW_RANK_PARAMETERS = 100
# With fewer iterations or parameters than these, NumPy is done before Numba has compiled.
_ITERATIONS_TO_COMPILE, _GENERATIVE_TO_COMPILE, _LOGISTIC_TO_COMPILE = 4_000, 20, 5


def sample(
    model: Model, rows: Rows, draws: int, chains: int, seed: int, progress: bool
) -> Posterior:
    density = Density(model.build_brief(rows), model.shapes, model.start(rows), jacobian=True)
    if not np.isfinite(density(density.start)[0]):
        raise ConvergenceError(
            "The model's density is not finite where sampling would start. "
            "Look for extreme values in the data, or use a stronger prior."
        )
    size = len(density.start)
    # The choice rests on the request alone, so that a seed gives the same draws every time.
    long_run = chains * (draws + _TUNING_DRAWS) >= _ITERATIONS_TO_COMPILE
    if long_run and size >= (_GENERATIVE_TO_COMPILE if model.generative else _LOGISTIC_TO_COMPILE):
        density.compile()

    def scatter(chain_seed: Any) -> Array:
        return density.start + np.random.default_rng(chain_seed).uniform(-1, 1, size)

    target = from_pyfunc(
        size,
        make_logp_fn=lambda: density,
        make_expand_fn=lambda *_: lambda vector: {"vector": vector.copy()},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(size,)],
        expanded_names=["vector"],
        make_initial_point_fn=scatter,
    )
    try:
        trace = nutpie.sample(
            target,
            draws=draws,
            tune=_TUNING_DRAWS,
            chains=chains,
            seed=seed,
            cores=1,  # the density holds Python's lock, so more threads would only queue
            target_accept=0.9,
            save_warmup=False,
            progress_bar=progress,
            **(low_rank_adaptation() if size <= _LOW_RANK_PARAMETERS else {}),
        )
    except RuntimeError as error:
        raise ConvergenceError(
            f'NUTS failed: {str(error).splitlines()[0]}. Use a stronger prior, or method="map".'
        ) from error
    vectors = trace["posterior"]["vector"].to_numpy()
    if vectors.shape[:2] != (chains, draws) or np.isnan(vectors).any():
        # nutpie swallows Ctrl-C and returns what it has, which must not pass for a posterior.
        raise KeyboardInterrupt
    statistics = {name: trace["sample_stats"][key].to_numpy() for name, key in _STATISTICS.items()}
    return Posterior(density.parameters(vectors), statistics)
