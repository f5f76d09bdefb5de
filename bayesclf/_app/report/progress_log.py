"""Progress and warnings while a report is made."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from bayesclf._core.errors import BayesclfWarning, warn


@dataclass
class ProgressLog:
    tell: Callable[[str, str], None]  # of a kind, such as "fitting", and a message
    _heard: set[str] = field(default_factory=set)

    @contextmanager
    def recording(self, messages: list[str]) -> Iterator[None]:
        """Keep our warnings for the page, and let each through. Each is given only once."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BayesclfWarning)
            yield
        for warning in caught:
            if (message := str(warning.message)) in self._heard:
                continue
            self._heard.add(message)
            if issubclass(warning.category, BayesclfWarning):
                messages.append(message)
                warn(message)
            else:
                warnings.warn(warning.message, stacklevel=1)
