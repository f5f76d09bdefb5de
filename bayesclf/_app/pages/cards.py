"""The questions and answers that open a page."""

import textwrap
from typing import NamedTuple


class Card(NamedTuple):
    question: str
    headline: str
    sentences: list[str]
    link: str  # the anchor of the section that has the details
    tone: str = ""  # or "ok", "caution" or "bad"


def as_text(cards: list[Card]) -> str:
    return "\n".join(
        textwrap.fill(
            f"{card.question} {card.headline}. {' '.join(card.sentences)}",
            96,
            subsequent_indent="  ",
        )
        for card in cards
    )
