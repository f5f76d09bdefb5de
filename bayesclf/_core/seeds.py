"""Random streams from whatever a user gives as `random_state`."""

from typing import Any

import numpy as np

from bayesclf._core.errors import check_random_state


def draw_seed(random_state: Any, stream: int = 0) -> int:
    """The seed of one of several independent streams."""
    check_random_state(random_state)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return int(np.random.default_rng(random_state).integers(1, 2**63, stream + 1)[stream])


def generator(random_state: Any) -> np.random.Generator:
    # Streams from 0 on are for fitting; the list keeps this one apart from them.
    return np.random.default_rng([draw_seed(random_state), 1])
