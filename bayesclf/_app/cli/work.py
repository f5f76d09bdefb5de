"""Running a command, with its refusals and warnings on standard error, one line each."""

import warnings
from collections.abc import Callable
from typing import Any

from bayesclf._app.cli import comparison, fitting, prediction, validation
from bayesclf._app.cli.inputs import with_reader
from bayesclf._app.cli.messages import fail, tell
from bayesclf._core.errors import BayesclfError, BayesclfWarning
from bayesclf._core.unicode import refusing_surrogates

_COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fitting.fit,
    "predict": prediction.predict,
    "validate": validation.validate,
    "recalibrate": validation.recalibrate,
    "compare": comparison.compare,
    "report": comparison.report,
    "demo": comparison.demo,
}


def run(command: str, arguments: dict[str, Any]) -> None:
    shown = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell("warning", str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", BayesclfWarning)
        warnings.showwarning = show_warning
        try:
            with refusing_surrogates():
                _COMMANDS[command](**with_reader(arguments))
        except BayesclfError as error:
            fail(str(error), 1)
