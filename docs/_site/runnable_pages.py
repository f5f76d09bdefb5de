"""Reads a Markdown page as a notebook whose cells are its Python blocks, and runs them."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from bayesclf._app.report.notebook import execute

DATA = Path(__file__).parents[2] / "data"
SETUP = """
import warnings
import pandas as pd

pd.set_option("display.float_format", "{:.3f}".format, "display.max_colwidth", 70)
warnings.formatwarning = lambda message, category, *_: f"{category.__name__}: {message}\\n"
"""


def read(text: str) -> NotebookNode:
    first, *rest = re.split(r"^```python\n(.*?)\n```$", text, flags=re.DOTALL | re.MULTILINE)
    notebook = new_notebook(cells=[new_markdown_cell(first)])
    for code, prose in zip(rest[::2], rest[1::2], strict=True):
        notebook.cells += [new_code_cell(code), new_markdown_cell(prose)]
    if rest:
        _run(notebook)
    return notebook


def _run(notebook: NotebookNode) -> None:
    notebook.cells.insert(0, new_code_cell(SETUP))
    # The examples read data/ and write files, so they get a folder of their own.
    with TemporaryDirectory() as folder:
        shutil.copytree(DATA, Path(folder, "data"))
        execute(notebook, Path(folder), coalesce_streams=True)
    del notebook.cells[0]
    for cell in notebook.cells[1::2]:
        # A plot's function also returns its axes or figure, which would be shown a second time.
        if any("image/png" in output.get("data", ()) for output in cell.outputs):
            cell.outputs = [out for out in cell.outputs if out.output_type != "execute_result"]
