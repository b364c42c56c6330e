"""What only a real process shows: its imports, its signals and its environment."""

import os
import signal
import subprocess
import sys

import pytest

REPORT = """
import atexit, sys
from evoboost.cli.app import main
atexit.register(lambda: print(sorted({"jax", "pandas"} & set(sys.modules))))
main()
"""
# A test runner in the background passes on an ignored SIGINT.
AS_IN_A_TERMINAL = """
import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("evoboost.cli")
"""


@pytest.fixture
def environment():
    return dict(os.environ)


def report(environment):
    command = [sys.executable, "-c", REPORT, "forecast", "--help"]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_help_states_the_limit_without_loading_jax(environment):
    *text, modules = report(environment)
    assert "100 MB" in " ".join(text)
    assert modules == "[]"


def test_fit_loads_nothing_that_only_figures_or_other_commands_use(environment, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{i},{i}.5\n" for i in range(50)))
    unused = {"matplotlib", "openpyxl", "xlrd"}
    unused |= {f"evoboost.{name}" for name in ("forecasting", "designing", "exporting")}
    script = REPORT.replace('{"jax", "pandas"}', repr(unused))
    script = script.replace("\nmain()", "\nimport evoboost.study.compare\nmain()")
    # The unknown method ends the command once it has imported everything, before it compiles.
    arguments = ["fit", "rows.csv", "--target", "y", "--out", "y.eb", "--method", "nope"]
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, text=True, capture_output=True, check=False
    )
    assert "Unknown method 'nope'" in done.stderr and done.stdout == "[]\n"


def test_predict_refuses_too_many_cells_without_loading_jax(environment, tmp_path):
    (tmp_path / "wide.csv").write_text(("1," * 1000 + "1\n") * 10_000)
    command = [sys.executable, "-c", REPORT, "predict", "y.eb", "wide.csv"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, text=True, capture_output=True, check=False
    )
    assert "over the limit of 10,000,000 cells" in done.stderr
    assert done.stdout.splitlines()[-1] == "[]"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_without_a_traceback_or_a_file(environment, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{i},{i}.5\n" for i in range(50)))
    arguments = ["fit", "rows.csv", "--target", "y", "--out", "y.eb"]
    with subprocess.Popen(
        [sys.executable, "-c", AS_IN_A_TERMINAL, *arguments],
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr.readline().startswith("Read rows.csv")
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert not (tmp_path / "y.eb").exists()


# The real `main`, around a command that only does the step under test.
COMMAND = """
import click
from evoboost.cli import app
@app.evoboost.command()
def step():
    {}
app.main()
"""


def run_step(step, environment, **options):
    command = [sys.executable, "-c", COMMAND.format(step), "step"]
    return subprocess.run(
        command, env=environment, stderr=subprocess.PIPE, text=True, check=False, **options
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    ("printer", "unbuffered"), [("print_csv", "1"), ("print_table", "1"), ("print_csv", "")]
)
def test_output_that_does_not_fit_is_an_error(environment, tmp_path, printer, unbuffered):
    step = (
        "import pandas, resource; from evoboost.cli import output; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
        f"output.{printer}(pandas.DataFrame({{'y': range(200)}}))"
    )
    with (tmp_path / "out.csv").open("wb") as file:
        done = run_step(step, environment | {"PYTHONUNBUFFERED": unbuffered}, stdout=file)
    assert (done.returncode, done.stderr) == (1, "Error: [Errno 27] File too large\n")


def test_a_warning_is_one_line_and_is_said_once(environment):
    step = "import warnings; warnings.simplefilter('always'); [warnings.warn('odd') for _ in 'ab']"
    assert run_step(step, environment).stderr == "Warning: odd\n"
