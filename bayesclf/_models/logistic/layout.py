"""Where each parameter of a logistic model stands in a vector.

A vector is theta (contrast, entry), flattened. The entries are the bias, the weights, the effects
of each random effect in turn, and last the link's own parameters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesclf._core.numerics import Array
from bayesclf._data.design.design import Design
from bayesclf._data.design.term import RandomEffect
from bayesclf._inference.protocol import Parameters
from bayesclf._models.logistic.links.link import Link
from bayesclf._models.logistic.priors.normal import split


@dataclass(frozen=True)
class Layout:
    design: Design
    link: Link

    @property
    def terms(self) -> list[RandomEffect]:
        return self.design.random_effects

    @cached_property
    def owner(self) -> Array:
        """For each entry, the number of its random effect, or -1 if it has none."""
        sizes = [1 + self.design.width, *(len(term.labels) for term in self.terms), self.link.size]
        return np.array([-1, *range(len(self.terms)), -1]).repeat(sizes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.link.contrasts, len(self.owner)

    @property
    def size(self) -> int:
        return self.link.contrasts * len(self.owner)

    @property
    def fixed(self) -> Array:
        """The entries of the bias and the weights."""
        return np.arange(1 + self.design.width)

    @property
    def own(self) -> Array:
        return np.arange(len(self.owner) - self.link.size, len(self.owner))

    @cached_property
    def dense(self) -> Array:
        """The entries that multiply a 1 and `Design.dense_part`."""
        numbers = [number for number, term in enumerate(self.terms) if term.dense]
        return np.append(self.fixed, np.flatnonzero(np.isin(self.owner, numbers)))

    @cached_property
    def sparse(self) -> Array:
        """Those that multiply `Design.z_matrices`."""
        return np.setdiff1d(np.flatnonzero(self.owner >= 0), self.dense)

    @cached_property
    def blocks_at(self) -> Array:
        """The positions (group, parameter) of the effects of the term with the most groups."""
        counts = [len(term.labels) // term.group_size for term in self.terms]
        if max(counts, default=1) == 1:
            return np.empty((0, 1), dtype=int)
        by_group = self.by_group(int(np.argmax(counts)))
        return by_group.transpose(1, 0, 2).reshape(by_group.shape[1], -1)

    @cached_property
    def inner_at(self) -> Array:
        return np.setdiff1d(np.arange(self.size), self.blocks_at)

    def by_group(self, number: int) -> Array:
        """The positions (contrast, group, effect) of those of a random effect."""
        entries = np.flatnonzero(self.owner == number)
        return self.positions(entries).reshape(self.shape[0], -1, self.terms[number].group_size)

    def positions(self, entries: Array) -> Array:
        """Where some entries stand in a vector, contrast after contrast."""
        return (np.arange(self.shape[0])[:, None] * self.shape[1] + entries).ravel()

    def parameters(self, vectors: Array) -> dict[str, Array]:
        theta = vectors.reshape(*vectors.shape[:-1], *self.shape)
        found = split(theta[..., self.fixed]) | self.link.named(theta[..., 0, self.own])
        for number, term in enumerate(self.terms):
            found[term.parameter] = theta[..., self.owner == number].mT
        return found

    def vector(self, parameters: Parameters) -> Array:
        """The inverse of `parameters`. Any random effect that they lack is 0."""
        theta = np.zeros(self.shape)
        theta[:, self.fixed] = np.column_stack([parameters["bias"], parameters["weights"]])
        for number, term in enumerate(self.terms):
            if term.parameter in parameters:
                theta[:, self.owner == number] = parameters[term.parameter].T
        for name in self.link.shapes:
            theta[0, self.own] = parameters[name]
        return theta.ravel()

    def start(self, proportions: Array) -> Array:
        """The vector that gives every row these probabilities, but for any offset."""
        theta = np.zeros(self.shape)
        theta[:, 0], theta[0, self.own] = self.link.start(proportions)
        return theta.ravel()
