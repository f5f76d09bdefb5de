"""From a template to one HTML page, which needs no other file and runs no script."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any


@contextmanager
def drawing() -> Iterator[None]:
    """Draw in matplotlib's default style, and leave the user's figures as they were."""
    import matplotlib.pyplot as plt

    # The backend sets itself up on first use, which must outlast the temporary settings below.
    if not plt.get_fignums():
        plt.close(plt.figure())
    current = plt.gcf() if plt.get_fignums() else None
    with plt.ioff(), plt.style.context("default"):
        yield
    if current:
        plt.figure(current)


def render(template: str, **values: Any) -> str:
    """`template` is a path within `_app`."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesclf._app", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)


def in_frame(page: str, title: str) -> str:
    """For Jupyter. A frame keeps the page's styles and the notebook's apart."""
    style = "width: 100%; height: 42rem; border: 1px solid #d5dce4"
    page = page.replace('href="#', 'href="about:srcdoc#')
    return f'<iframe title="{title}" style="{style}" srcdoc="{escape(page)}"></iframe>'
