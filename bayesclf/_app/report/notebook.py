"""Running the generated notebook, and writing it."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from bayesclf._app.report.cells import cells
from bayesclf._app.report.findings import Findings
from bayesclf._app.report.loading import loading_code
from bayesclf._core.unicode import escape_surrogates
from bayesclf._io.files import write_atomically
from bayesclf._io.tables.labelled import Reader

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_LONGEST_SOCKET_FOLDER = 90
_SECONDS_BETWEEN_LOOKS = 0.1


def write_notebook(findings: Findings, reader: Reader, path: Path, svg: bool) -> list[str]:
    """Gives what the user should be warned of."""
    made = {"markdown": nbformat.v4.new_markdown_cell, "code": nbformat.v4.new_code_cell}
    parts = cells(findings, loading_code(findings, reader, path), svg)
    notebook = nbformat.v4.new_notebook(
        cells=[
            made[kind](escape_surrogates(text), id=f"cell-{at}")
            for at, (kind, text) in enumerate(parts)
        ],
        metadata={"kernelspec": _KERNEL},
    )

    def announce(cell: Any, cell_index: int) -> None:
        if cell.source.startswith("## "):
            findings.log.tell("running", f"the notebook: {cell.source.splitlines()[0][3:].lower()}")

    cautions = []
    try:
        execute(notebook, path.resolve().parent, allow_errors=True, on_cell_start=announce)
    except (RuntimeError, OSError) as error:
        cautions.append(f"The notebook could not be run to its end ({error}). Run it in Jupyter.")
    write_atomically(path, nbformat.writes(notebook).encode(errors="replace"))
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    if errors := [output for output in outputs if output.output_type == "error"]:
        cautions.append(f"A cell of the notebook failed, and shows its error: {errors[0].evalue}")
    return cautions


def execute(notebook: Any, folder: Path, **settings: Any) -> None:
    """Run a notebook in a folder. The settings are nbclient's."""
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    environment["TQDM_DISABLE"] = "1"  # a saved progress bar is only clutter
    with TemporaryDirectory() as private:
        # Sockets in a private folder keep the data from the machine's other users.
        usable = os.name == "posix" and len(private) < _LONGEST_SOCKET_FOLDER
        sockets = {"transport": "ipc", "ip": f"{private}/k"} if usable else {}
        # With no folders to search, the kernel is this interpreter, whatever else is installed.
        kernel = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **sockets
        )
        client = NotebookClient(notebook, kernel, timeout=None, record_timing=False, **settings)
        launch: dict[str, Any] = {"cwd": str(folder), "env": environment}
        if sys.__stdout__ is None or sys.__stderr__ is None:
            # A kernel dies if it inherits a closed stream.
            launch |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        stop = Event()
        # In the main thread nbclient would take over Ctrl-C and SIGTERM, and then carry on.
        with ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(asyncio.run, _run_until(stop, client, launch)).result()
            finally:
                stop.set()
                # If the kernel failed to start, nbclient cleans up again at exit, and needs this.
                client.km = kernel


async def _run_until(stop: Event, client: NotebookClient, launch: dict[str, Any]) -> None:
    """Run the notebook to its end, or until `stop` is set. Either way the kernel is shut down."""
    run = asyncio.create_task(client.async_execute(cleanup_kc=True, **launch))
    while not (run.done() or stop.is_set()):
        await asyncio.wait([run], timeout=_SECONDS_BETWEEN_LOOKS)
    if run.done():
        run.result()
        return
    kernel: Any = client.km
    client.shutdown_kernel = "immediate"
    run.cancel()
    # Depending on where it is cancelled, nbclient takes the kernel for dead or leaves it running.
    with suppress(asyncio.CancelledError, RuntimeError):
        await run
    if kernel.has_kernel:
        await kernel.shutdown_kernel(now=True)
