"""NUTS on a model's posterior, by nutpie."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from bayesclf._core.blocks import borrowed_threads
from bayesclf._core.compat import low_rank_adaptation
from bayesclf._core.errors import ConvergenceError
from bayesclf._core.numerics import Array
from bayesclf._data.rows import Rows
from bayesclf._inference.capabilities import HasFastDensity, is_generative, is_hierarchical
from bayesclf._inference.fast_density import FastDensity
from bayesclf._inference.laplace import covariance_root, non_normality
from bayesclf._inference.map import target_at_mode
from bayesclf._inference.posterior import NUTS_STATISTICS, Posterior
from bayesclf._inference.protocol import Model

if TYPE_CHECKING:
    from bayesclf._inference.graph.density import Density

# Learning correlations needs several tuning draws for each parameter.
_LOW_RANK_PARAMETERS = 100
# Past this, a dense change of coordinates costs more than the density itself.
_WHITENED_PARAMETERS = 1_500
# With fewer iterations or parameters than these, NumPy is done before Numba has compiled.
_DRAWS_TO_COMPILE, _PARAMETERS_TO_COMPILE = 2_000, 20
# A posterior is near normal if its log ratio to the normal varies less than this, per parameter.
_NEAR_NORMAL = 0.01
_WORK_FOR_THREADS = 100_000  # rows times parameters


class _Frame(NamedTuple):
    """Coordinates z for the vector `centre + z @ root`, and how well they suit the posterior."""

    centre: Array
    root: Array | None  # None for the identity
    near_normal: bool = False

    def vector(self, z: Array) -> Array:
        return self.centre + (z if self.root is None else z @ self.root)

    def applied_to(
        self, density: "Density | FastDensity"
    ) -> Callable[[Array], tuple[float, Array]]:
        def in_frame(z: Array) -> tuple[float, Array]:
            logp, gradient = density(self.vector(z))
            return logp, gradient if self.root is None else self.root @ gradient

        return in_frame


def _frame(density: "Density | FastDensity", rows: Rows) -> _Frame:
    """Coordinates in which Laplace's approximation is a standard normal, if there is one.

    A linear change of coordinates alters neither prior nor posterior. It spares NUTS the learning
    of scales and correlations, however many rows have narrowed them.
    """
    size = len(density.start)
    if size > _WHITENED_PARAMETERS:
        return _Frame(density.start, None)
    try:
        normal = target_at_mode(density, rows.weights.sum(), steps=1_000)
        root = covariance_root(normal.curvature)
    except ConvergenceError:
        return _Frame(density.start, None)
    if np.isinf(gap := non_normality(normal, root)):
        return _Frame(density.start, None)
    return _Frame(normal.mode, root, near_normal=gap < _NEAR_NORMAL * size)


def _density(model: Model, rows: Rows, shortcuts: bool, draws: int) -> "Density | FastDensity":
    if shortcuts and isinstance(model, HasFastDensity) and (fast := model.fast_density(rows)):
        return fast
    from bayesclf._inference.graph.density import Density

    density = Density.of(model, rows, shortcuts, jacobian=True)
    # The choice rests on the request alone, so that a seed gives the same draws every time.
    is_large = is_generative(model) and len(density.start) >= _PARAMETERS_TO_COMPILE
    if (is_hierarchical(model) or is_large) and draws >= _DRAWS_TO_COMPILE:
        density.compile()
    return density


def sample(
    model: Model,
    rows: Rows,
    shape: tuple[int, int],
    seed: int,
    progress: bool,
    shortcuts: bool,
    given: Mapping[str, Any],
) -> Posterior:
    """`given` has the user's own settings, by the names that `pm.sample` has for them."""
    chains, draws = shape
    density = _density(model, rows, shortcuts, chains * draws)
    if not np.isfinite(density(density.start)[0]):
        raise ConvergenceError(
            "The model's density is not finite where sampling would start. "
            "Look for extreme values in the data, or use a stronger prior."
        )
    size = len(density.start)
    generative, hierarchical = is_generative(model), is_hierarchical(model)
    has_funnel = hierarchical and not isinstance(density, FastDensity)
    frame = _Frame(density.start, None) if has_funnel else _frame(density, rows)
    options: dict[str, Any] = {"tune": 100, "target_accept": 0.8}
    if not frame.near_normal:
        options = {"tune": 500, "target_accept": 0.9}
        options |= low_rank_adaptation() if size <= _LOW_RANK_PARAMETERS else {}
    thinning = 1
    if has_funnel:
        # Only short steps get through the neck of a funnel, and scales mix slowly even so.
        options, thinning = options | {"target_accept": 0.99}, 2
    elif hierarchical and not frame.near_normal:
        # The coordinates remove a funnel only as far as the effects are normal given their sd.
        options = {"tune": 300, "target_accept": 0.95}
    options |= given
    if "max_treedepth" in options:
        options["maxdepth"] = options.pop("max_treedepth")

    def scatter(chain_seed: Any) -> Array:
        # In either frame this is wider than most posteriors, as R-hat needs.
        reach = 1 if frame.root is None else 2
        return np.random.default_rng(chain_seed).uniform(-reach, reach, size)

    target = from_pyfunc(
        size,
        make_logp_fn=lambda: frame.applied_to(density),
        make_expand_fn=lambda *_: lambda z: {"z": z.copy()},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(size,)],
        expanded_names=["z"],
        make_initial_point_fn=scatter,
    )
    # A density that is mostly Python's work holds its lock, and more threads would only queue.
    heavy = not (generative or hierarchical) and len(rows.y) * size >= _WORK_FOR_THREADS
    try:
        with borrowed_threads(options.pop("cores", chains if heavy else 1)) as cores:
            trace = nutpie.sample(
                target,
                draws=draws * thinning,
                chains=chains,
                seed=seed,
                cores=cores,
                save_warmup=False,
                progress_bar=progress,
                **options,
            )
    except RuntimeError as error:
        raise ConvergenceError(
            f'NUTS failed: {str(error).splitlines()[0]}. Use a stronger prior, or method="map".'
        ) from error
    vectors = frame.vector(trace["posterior"]["z"].to_numpy())[:, thinning - 1 :: thinning]
    if vectors.shape[:2] != (chains, draws) or np.isnan(vectors).any():
        # nutpie swallows Ctrl-C and returns what it has, which must not pass for a posterior.
        raise KeyboardInterrupt
    statistics = {
        name: trace["sample_stats"][key].to_numpy() for name, key in NUTS_STATISTICS.items()
    }
    # A draw answers for any divergence on the way to it.
    diverging = statistics["diverging"].reshape(chains, draws, thinning).any(axis=2)
    statistics = {name: values[:, thinning - 1 :: thinning] for name, values in statistics.items()}
    return Posterior(density.parameters(vectors), statistics | {"diverging": diverging})
