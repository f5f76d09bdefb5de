"""Reads a Markdown page as a notebook, whose cells are its Python blocks."""

import re
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

DATA = Path(__file__).parents[2] / "data"
# The examples read data/ and write files, so they run in a folder of their own.
SETUP = f"""
import os, shutil, tempfile, warnings
_folder = tempfile.TemporaryDirectory()
shutil.copytree({str(DATA)!r}, os.path.join(_folder.name, "data"))
os.chdir(_folder.name)
os.environ["TQDM_DISABLE"] = "1"
warnings.formatwarning = lambda message, category, *_, **__: f"{{category.__name__}}: {{message}}"
%matplotlib inline
"""


def read(text: str) -> NotebookNode:
    first, *rest = re.split(r"^```python\n(.*?)\n```$", text, flags=re.DOTALL | re.MULTILINE)
    notebook = new_notebook(cells=[new_markdown_cell(first)])
    if rest:
        notebook.cells.append(new_code_cell(SETUP, metadata={"tags": ["remove-cell"]}))
        notebook.metadata["mystnb"] = {"execution_mode": "force"}
    for code, prose in zip(rest[::2], rest[1::2], strict=True):
        notebook.cells += [new_code_cell(code), new_markdown_cell(prose)]
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python"}
    return notebook
