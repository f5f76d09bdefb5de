"""Text with lone surrogates, which Python allows but UTF-8, Arrow and netCDF do not.

They stand for bytes that could not be decoded, as in a file name from another system.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from bayesclf._core.errors import InputError, quote

_CONTEXT = 30  # characters


def escape_surrogates(text: str) -> str:
    """With each spelt out as `repr` would, so that different texts stay different."""
    return text.encode(errors="backslashreplace").decode()


def invalid_text(text: str, position: int) -> InputError:
    around = text[max(0, position - _CONTEXT) : position + _CONTEXT]
    return InputError(
        f"The text {quote(around)} is not valid Unicode: {quote(text[position])} is a lone "
        "surrogate, as left by decoding with the wrong encoding. Read the data in its own "
        "encoding, or rename that label, level or column."
    )


@contextmanager
def refusing_surrogates() -> Iterator[None]:
    """Name the text at fault, whichever library fails to encode it."""
    try:
        yield
    except UnicodeEncodeError as error:
        if error.encoding != "utf-8":
            raise
        raise invalid_text(error.object, error.start) from error
