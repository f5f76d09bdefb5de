"""Running the generated notebook, and writing it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from bayesclf._app.report.cells import cells
from bayesclf._app.report.findings import Findings
from bayesclf._app.report.loading import loading_code
from bayesclf._core.errors import warn
from bayesclf._io.files import write_atomically
from bayesclf._io.tables.labelled import Reader

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_LONGEST_SOCKET_FOLDER = 90


def write_notebook(findings: Findings, reader: Reader, path: Path, svg: bool) -> None:
    made = {"markdown": nbformat.v4.new_markdown_cell, "code": nbformat.v4.new_code_cell}
    parts = cells(findings, loading_code(findings, reader, path), svg)
    notebook = nbformat.v4.new_notebook(
        cells=[made[kind](text, id=f"cell-{at}") for at, (kind, text) in enumerate(parts)],
        metadata={"kernelspec": _KERNEL},
    )

    def announce(cell: Any, cell_index: int) -> None:
        if cell.source.startswith("## "):
            findings.log.tell("running", f"the notebook: {cell.source.splitlines()[0][3:].lower()}")

    try:
        execute(notebook, path.resolve().parent, allow_errors=True, on_cell_start=announce)
    except (RuntimeError, OSError) as error:
        warn(f"The notebook could not be run to its end ({error}). Run it in Jupyter.")
    write_atomically(path, nbformat.writes(notebook).encode(errors="replace"))
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    if errors := [output for output in outputs if output.output_type == "error"]:
        warn(f"A cell of the notebook failed, and shows its error: {errors[0].evalue}")


def execute(notebook: Any, folder: Path, **settings: Any) -> None:
    """Run a notebook in a folder. The settings are nbclient's."""
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    with TemporaryDirectory() as private:
        # Sockets in a private folder keep the data from the machine's other users.
        usable = os.name == "posix" and len(private) < _LONGEST_SOCKET_FOLDER
        sockets = {"transport": "ipc", "ip": f"{private}/k"} if usable else {}
        # With no folders to search, the kernel is this interpreter, whatever else is installed.
        kernel = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **sockets
        )
        client = NotebookClient(notebook, kernel, timeout=None, record_timing=False, **settings)
        client.execute(cwd=str(folder), env=environment, cleanup_kc=True)
