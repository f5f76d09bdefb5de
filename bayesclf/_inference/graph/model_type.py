"""The class of our PyMC models. Imported only when one is built."""

import pymc as pm

from bayesclf._core.numerics import Tensor


class ClassifierModel(pm.Model):
    """A PyMC model whose samplers leave out the deterministics that are tagged `on_request`."""

    @property
    def unobserved_value_vars(self) -> list[Tensor]:
        left_out = {own.name for own in self.deterministics if hasattr(own.tag, "on_request")}
        return [own for own in super().unobserved_value_vars if own.name not in left_out]
