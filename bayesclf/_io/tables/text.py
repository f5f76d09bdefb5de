"""The text of a file in any encoding, a piece at a time."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from bayesclf._core.errors import InputError

_PIECE_BYTES = 2_000_000
_CONTROL = re.compile(r"[\0-\x08]")


@dataclass(frozen=True)
class Text:
    stream: IO[bytes]
    encoding: str
    start: int = 0  # past any byte order mark

    @classmethod
    def of(cls, stream: IO[bytes], encoding: str | None) -> "Text":
        """In the given encoding, or the first likely one that fits the whole file."""
        from bs4.dammit import EncodingDetector

        if encoding is not None:
            if fault := cls(stream, encoding)._fault():
                raise InputError(f"It cannot be read as {encoding} ({fault}). Check --encoding.")
            return cls(stream, encoding)
        stream.seek(0)
        first = stream.read(8)
        rest, marked = EncodingDetector.strip_byte_order_mark(first)
        wide = None
        if b"\0" in first[:4]:
            wide = "utf-16-be" if first[:1] == b"\0" else "utf-16-le"
        likely = filter(None, [marked, wide, "utf-8", "windows-1252", "latin-1"])
        texts = (cls(stream, name, len(first) - len(rest)) for name in likely)
        return next(text for text in texts if not text._fault())

    def pieces(self) -> Iterator[str]:
        """Runs of whole lines."""
        held = ""
        for number, decoded in enumerate(self._decoded()):
            held += decoded if number else decoded.lstrip("\ufeff")
            # A last carriage return may yet be followed by its line feed.
            end = max(held.rfind("\n"), held.rfind("\r", 0, -1)) + 1
            if end and len(held) >= _PIECE_BYTES // 8:
                yield _checked(held[:end])
                held = held[end:]
        yield _checked(held.rstrip("\x1a\0"))

    def lines(self, skipped: int = 0) -> Iterator[str]:
        """With their endings, and without the first `skipped` characters of the file."""
        for number, piece in enumerate(self.pieces()):
            yield from io.StringIO(piece if number else piece[skipped:], newline="")

    def _decoded(self) -> Iterator[str]:
        self.stream.seek(self.start)
        decoder = codecs.getincrementaldecoder(self.encoding)()
        while piece := self.stream.read(_PIECE_BYTES):
            yield decoder.decode(piece)
        yield decoder.decode(b"", final=True)

    def _fault(self) -> Exception | None:
        try:
            b"a".decode(self.encoding, "ignore")  # refuses codecs that do not give text
            for _ in self._decoded():
                pass
        except (LookupError, UnicodeError) as error:
            return error
        return None


def composed(text: str) -> str:
    """An accented letter can be typed as one character or two; make it one."""
    return unicodedata.normalize("NFC", text)


def _checked(text: str) -> str:
    if _CONTROL.search(text):
        raise InputError(
            "It is not text in a known encoding, nor xlsx or Parquet. Unpack it if it is "
            "compressed, or name its --encoding."
        )
    return composed(text)
