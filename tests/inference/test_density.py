"""A PyMC model as a function of one vector, against PyMC's own evaluation."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from support import close

from bayesclf._inference.graph.density import Density
from bayesclf._inference.graph.optimiser import Optimiser
from bayesclf._inference.graph.restarts import _rising_direction


def test_data_containers_and_the_lengths_of_dims_are_constants():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(7, 3)), rng.integers(2, size=7)
    with pm.Model(coords={"input": list("abc")}) as model:
        x_data, y_data = pm.Data("x_data", x, dims=("row", "input")), pm.Data("y", y, dims="row")
        z = pm.Normal("z", dims=("input",))
        centres = pt.eye(2)[y_data] @ pt.stack([z - z.mean(), z])
        pm.MvNormal("x", centres, chol=2 * np.eye(3), observed=x_data, dims=("row", "input"))
    z = np.array([0.1, 0.5, -1.0])
    centres = np.stack([z - z.mean(), z])[y]
    logp, gradient = Density(model, {"z": (3,)}, {}, jacobian=True)(z)
    close(logp, stats.norm.logpdf(z).sum() + stats.norm.logpdf(x, centres, 2).sum(), 1e-6)
    pulls = (x - centres) / 4
    close(gradient, pulls.sum(axis=0) - pulls[y == 0].sum() / 3 - z)


def test_invalid_parameters_have_no_density_even_where_the_formula_has_a_value():
    with pm.Model() as model:
        pm.Bernoulli("y", p=pm.math.exp(pm.Normal("b")), observed=[1, 1])
    density = Density(model, {"b": ()}, {}, jacobian=True, checks=True)
    close(density(np.array([-0.5]))[0], stats.norm.logpdf(0.5) - 1, 1e-6)
    assert density(np.array([0.5]))[0] == density.values(np.array([[0.5]]))[0] == -np.inf


@pytest.mark.parametrize("size", [3, 60])
def test_the_curvature_tells_a_saddle_from_a_mode(size):
    curvatures = np.linspace(0.5, 2, size)
    optimiser = Optimiser(lambda v: (-(curvatures * v) @ v / 2, -curvatures * v), 1)
    assert _rising_direction(optimiser, np.zeros(size)) is None
    curvatures[1] = -0.1
    close(abs(_rising_direction(optimiser, np.zeros(size))[1]), 1, 0.01)
