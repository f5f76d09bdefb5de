"""Output arrives whole, or the command fails in one line and leaves the old files as they were."""

import io
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import nbformat
import psutil
import pytest
from support import DATA, GX, GY, refused, table

import bayesclf as bc
from bayesclf._app.cli import main
from bayesclf._app.report import notebook, page
from bayesclf._core.errors import InputError
from bayesclf._io.files import all_or_none, write_atomically

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource", reason="These are the limits and signals of POSIX.")
needs_a_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="No /dev/full")

PIMA = [DATA / "pima_train.csv", "--target", "type"]
QUICK = ["--model", "lda", "--method", "map"]
PREDICT = ["predict", "model.nc", DATA / "pima_test.csv"]
COMPARE = ["compare", *PIMA, *QUICK, "--folds", "2"]
COMMANDS = {
    "fit": ["fit", *PIMA],
    "predict": PREDICT,
    "compare": COMPARE,
    "report": ["report", *PIMA, *QUICK],
    "demo": ["demo"],
}
OLD = {"page.html": b"old page", "n.ipynb": b"old notebook"}


@pytest.fixture(autouse=True)
def model_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bc.LDA().fit(*table("pima_train")).save("model.nc")


@pytest.fixture
def old_report(monkeypatch):
    """An earlier page and notebook. New pages have no sections, which take long to draw."""
    monkeypatch.setattr(page, "_SECTIONS", {})
    for name, content in OLD.items():
        Path(name).write_bytes(content)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.name != "model.nc"}


def last_line(errors):
    """The one error, which comes after any progress."""
    assert len(re.findall("^error: ", errors, re.MULTILINE)) == 1
    return errors.splitlines()[-1]


@contextmanager
def files_limited_to(size):
    """As `ulimit -f` does. The write that crosses the limit is short, and the next one fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        # A module first imported here would leave cut-off bytecode, which breaks later imports.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "dont_write_bytecode", True)
            patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def text_stream(file, buffering=-1):
    """Like sys.stdout, which has no buffer under PYTHONUNBUFFERED."""
    return io.TextIOWrapper(open(file, "wb", buffering), "utf-8")


@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize("arguments", [PREDICT, COMPARE])
def test_a_short_write_is_an_error(command, arguments, buffering):
    with text_stream("out", buffering) as out, redirect_stdout(out), files_limited_to(100):
        status, _, errors = command(*arguments)
    assert status == 1
    assert re.match("error: Cannot write standard output: .* is incomplete", last_line(errors))


def test_a_slow_reader_of_a_non_blocking_pipe_gets_every_byte(command):
    lines = (DATA / "pima_test.csv").read_text().splitlines(keepends=True)
    Path("long.csv").write_text("".join(lines + 20 * lines[1:]))
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    received = []
    reader = threading.Thread(
        target=lambda: received.extend(iter(lambda: os.read(reading, 500), b""))
    )
    reader.start()
    with text_stream(writing) as out, redirect_stdout(out):
        assert command("predict", "model.nc", "long.csv")[0] == 0
    reader.join()
    os.close(reading)
    assert b"".join(received).count(b"\n") == 1 + 21 * 332


@needs_a_full_disk
@pytest.mark.parametrize("arguments", [PREDICT, COMPARE])
def test_a_full_disk_under_standard_output(command, arguments):
    with text_stream("/dev/full") as out, redirect_stdout(out):
        status, _, errors = command(*arguments)
    assert (status, "No space left" in last_line(errors)) == (1, True)


@needs_a_full_disk
def test_a_full_disk_leaves_python_nothing_to_complain_of_at_exit():
    with open("/dev/full", "w") as full:
        run = subprocess.run(
            [sys.executable, "-m", "bayesclf", "--help"], stdout=full, stderr=subprocess.PIPE
        )
        assert run.returncode == 1
        assert re.fullmatch(rb"error: No space left[^\n]+\n", run.stderr)
        run = subprocess.run([sys.executable, "-m", "bayesclf", "fit"], stderr=full)
        assert run.returncode == 2


@pytest.mark.parametrize("arguments", [PREDICT, COMPARE])
def test_closed_standard_output_is_refused_before_the_work(command, arguments):
    with redirect_stdout(None):
        status, _, errors = command(*arguments)
    assert status == 1
    assert re.fullmatch("error: Cannot write standard output: it is closed.*\n", errors)


@contextmanager
def pipe_with_no_reader():
    reading, writing = os.pipe()
    os.close(reading)
    with text_stream(writing, 0) as stream:
        yield stream


def test_a_reader_that_leaves_ends_the_command_quietly_and_spares_its_file(command, monkeypatch):
    monkeypatch.setattr(sys, "stderr", sys.stderr)  # which click replaces
    with pipe_with_no_reader() as out, redirect_stdout(out):
        assert command(*PREDICT) == (1, "", "")
        assert command(*COMPARE, "--out", "table.csv") == (1, "", "fitting: lda\n")
    assert len(Path("table.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.usefixtures("old_report")
def test_lost_messages_do_not_cost_the_result(command, monkeypatch, closed):
    with pipe_with_no_reader() as broken, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None if closed else broken)
        bc.report(*table("pima_train"), models="lda", method="map", out="page.html")
        status, output, _ = command(*COMPARE)
        sys.stderr.close()
    assert (status, output.endswith("lda predicts best.\n")) == (0, True)
    assert "fitting" not in output
    assert Path("page.html").read_text().rstrip().endswith("</html>")


def test_standard_output_may_be_redirected_to_text(command):
    with redirect_stdout(io.StringIO()) as text:
        main(list(map(str, PREDICT)))
    assert text.getvalue() == command(*PREDICT)[1]


def test_an_open_descriptor_is_added_to_and_not_replaced(command):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        assert command(*PREDICT, "--out", f"/dev/fd/{log.fileno()}")[0] == 0
    assert Path("log").read_text() == "earlier\n" + command(*PREDICT)[1]


@pytest.mark.parametrize("name", ["fit", "predict", "compare", "report"])
@pytest.mark.usefixtures("old_report")
def test_a_file_that_does_not_fit_leaves_the_old_one(command, name):
    with files_limited_to(100):
        status, output, errors = command(*COMMANDS[name], "--out", "page.html")
    assert (status, "Cannot write page.html: File too large" in last_line(errors)) == (1, True)
    assert ("lda predicts best" in output) == (name == "compare")
    assert files() == OLD


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("out", "phrase"),
    [
        ("n" * 300, "shorter name"),
        ("n" * 300 + "/out", "shorter name"),
        ("loop", "symbolic links"),
        ("dangling", "no folder"),
        ("model.nc/out", "no folder"),
        ("a\0b", "no path can hold"),
        ("a\ud800b", "no path can hold"),
    ],
    ids=lambda value: ascii(value[-12:]),
)
def test_an_impossible_name_is_refused_before_the_work(command, name, out, phrase):
    Path("loop").symlink_to("loop")
    Path("dangling").symlink_to("absent/out")
    status, _, errors = command(*COMMANDS[name], "--out", out)
    assert (status, "fitting" in errors, phrase in last_line(errors)) == (1, False, True)


def test_long_names_in_python_and_as_input(command):
    fitted = bc.LDA().fit(GX, GY)
    fitted.save("n" * 255)
    assert bc.load("n" * 255).predict(GX).tolist() == list("aabb")
    for use in (fitted.save, bc.load, lambda name: bc.report(GX, GY, notebook=name)):
        for name in ("n" * 300, "n" * 300 + "/n"):
            with refused("too long"):
                use(name)
    status, _, errors = command("fit", "n" * 300, "--target", "y", "--out", "m")
    assert (status, "too long" in last_line(errors)) == (1, True)


def report_with_notebook():
    """Of a table in memory, so that a copy of it is written beside the notebook."""
    options = {"out": "page.html", "notebook": "n.ipynb", "progress": False}
    bc.report(*table("pima_train"), models="lda", method="map", **options)


@pytest.mark.parametrize("moment", ["starting", "running"])
@pytest.mark.usefixtures("old_report")
def test_ctrl_c_during_the_notebook_changes_nothing(monkeypatch, moment):
    interrupt = f"import os, time; os.kill({os.getpid()}, {signal.SIGINT:d}); time.sleep(600)"
    monkeypatch.setattr(notebook, "cells", lambda *_: [("code", interrupt)])
    if moment == "starting":
        connect = notebook.NotebookClient.async_start_new_kernel_client

        def interrupted(client):
            os.kill(os.getpid(), signal.SIGINT)
            return connect(client)

        monkeypatch.setattr(notebook.NotebookClient, "async_start_new_kernel_client", interrupted)
    children = set(psutil.Process().children())
    with ctrl_c_allowed(), pytest.raises(KeyboardInterrupt):
        report_with_notebook()
    assert files() == OLD
    assert set(psutil.Process().children()) <= children


@contextmanager
def ctrl_c_allowed():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("old_report")
def test_page_and_notebook_change_together(monkeypatch):
    def disk_full(*_):
        raise InputError("No space")

    monkeypatch.setattr(notebook, "cells", lambda *_: [("code", "6 * 7")])
    with monkeypatch.context() as patch:
        patch.setattr(bc.Report, "save", disk_full)
        with refused("No space"):
            report_with_notebook()
    assert files() == OLD

    before = signal.signal(signal.SIGTERM, print)
    report_with_notebook()
    assert signal.signal(signal.SIGTERM, before) is print
    assert set(files()) == {*OLD, "n_data.parquet"}
    assert b"</html>" in files()["page.html"]
    assert nbformat.read("n.ipynb", as_version=4).cells[0].outputs[0].data["text/plain"] == "42"


@pytest.mark.parametrize("renames", [1, 2, 3, 4])
@pytest.mark.usefixtures("old_report")
def test_ctrl_c_at_any_rename_restores_both_files(monkeypatch, renames):
    done, replace = [], Path.replace

    def counted(source, target):
        done.append(replace(source, target))
        if len(done) == renames:
            signal.raise_signal(signal.SIGINT)

    def write_both():
        with all_or_none():
            for name in OLD:
                write_atomically(name, b"new")

    monkeypatch.setattr(Path, "replace", counted)
    with ctrl_c_allowed(), pytest.raises(KeyboardInterrupt):
        write_both()
    assert files() == OLD


# Each writer runs in a process of its own, which signals itself while its draft is on the disk.
TERMINATED = """
import os, signal, sys
import bayesclf as bc
from bayesclf._app.cli import main, work
from bayesclf._core.errors import InputError
from bayesclf._io.files import all_or_none, write_atomically

def together():
    with all_or_none():
        write_atomically("n.ipynb", b"new")
        write_atomically("copy", b"new")
        stop_at_fsync()
        write_atomically("page.html", b"new")

def stop_at_fsync():
    os.fsync = lambda _: os.kill(os.getpid(), number)

def predict():
    stop_at_fsync()
    main(["predict", "model.nc", sys.argv[1], "--out", "page.html"])

def save():
    stop_at_fsync()
    bc.load("model.nc").save("page.html")

def under_nohup():
    signal.signal(number, signal.SIG_IGN)
    stop_at_fsync()
    write_atomically("kept", b"whole")

import h5netcdf, xarray  # once, for all the writers
for write in (together, predict, save, under_nohup):
    for number in (signal.SIGTERM, signal.SIGHUP):
        if not (child := os.fork()):
            signal.signal(number, signal.SIG_DFL)
            write()
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.usefixtures("old_report")
def test_termination_leaves_no_draft_and_still_ends_the_process():
    run = subprocess.run(
        [sys.executable, "-c", TERMINATED, PREDICT[2]], capture_output=True, text=True, check=True
    )
    assert list(map(int, run.stdout.split())) == [-signal.SIGTERM, -signal.SIGHUP] * 3 + [0, 0]
    assert "Traceback" not in run.stderr
    assert files() == OLD | {"kept": b"whole"}


def test_saving_from_another_thread():
    saver = threading.Thread(target=bc.LDA().fit(GX, GY).save, args=["other.nc"])
    saver.start()
    saver.join()
    assert bc.load("other.nc").predict(GX).tolist() == list("aabb")
