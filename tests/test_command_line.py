import io
import json
import os
import re
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitline
from fitline.cli import COMMANDS
from fitline.spelling import Command, Option, as_flag

FITLINE = Path(sys.executable).with_name("fitline")
posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals or limits")


@pytest.fixture(scope="module")
def model(houses, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "houses.json"
    fitline.fit(houses, "price").save(path)
    return path


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.csv"
    values = np.random.default_rng(0).uniform(1, 3, (1000, 3))
    rows = pd.DataFrame(values).to_csv(index=False, header=False)
    path.write_text("area,rooms,price\n" + rows * 600)
    return path


def test_the_main_job(cli, houses, tmp_path):
    fitted = cli("fit", houses, "--target", "price", "-o", tmp_path / "m.json")
    assert fitted.stdout.startswith("price = 11.967 + 0.53489 × area + 14.332 × rooms\nTypical")
    printed = cli("predict", tmp_path / "m.json", "area=120", "rooms=4").stdout
    assert "133.48\n95% prediction interval: 82.12 to 184.84\nrooms is outside the data" in printed


def test_json_is_the_librarys_and_strict(cli, tmp_path):
    (tmp_path / "two.csv").write_text("x,y\n1.5,3\n2.5,7\n")
    printed = cli("fit", tmp_path / "two.csv", "--target", "y", "--json").stdout
    result = json.loads(printed, parse_constant=pytest.fail)
    assert result == fitline.fit(tmp_path / "two.csv", "y").to_dict()
    assert (result["coefficients"], result["std_errors"]) == ({"x": 4}, {"x": None})


def test_the_prompt_asks_again_after_a_typo(cli, model):
    done = cli("predict", model, typed="12o\n120\n4\n")
    assert done.stderr.count("area (46.91 to 138.05): ") == 2
    assert "133.48" in done.stdout
    assert cli("predict", model, typed="120\n").returncode == 2


def test_a_file_keeps_its_columns_and_its_bad_rows(cli, model, tmp_path):
    (tmp_path / "new.csv").write_text("id,Rooms,area,prediction\n007,4,120,a\n008,2,huge,b\n")
    printed = cli("predict", model, tmp_path / "new.csv").stdout
    frame = pd.read_csv(io.StringIO(printed), dtype={"id": str})
    assert (frame.id.tolist(), frame.prediction.tolist()) == (["007", "008"], ["a", "b"])
    assert frame.fitline_prediction[0] == pytest.approx(133.48, abs=0.005)
    assert frame.fitline_flags.tolist() == ["outside_range:rooms", "unreadable:area"]


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        (None, ["--target", "y"], "data.csv"),
        ("x,price\n1,2\n3,5\n", ["--target", "prise"], "Did you mean 'price'"),
        ("x,y\n", ["--target", "y"], "no data rows"),
        ("x,y\n1.5,2\ninf,5\n2,4\n", ["--target", "y"], "'x' is infinite in data row 2"),
        ("x,y,w\n1,2,1\n3,5,-1\n4,4,2\n", ["--target", "y", "--weights", "w"], "data row 2"),
        ("x,y\n1,0\n3,5\n", ["--formula", "log(y) ~ x"], "above zero"),
        ("x,y\n1,0\n3,5\n", ["--formula", "y ~ ~"], "at character 5"),
        ("x,y\n1,0\n3,5\n", [], "Name the column"),
        ("x,y\n1,0\n3,5\n", ["--target", "y", "--formula", "y ~ x"], "together"),
        ("x,y\n1,0\n3,5\n", ["--target", "y", "-o", "data.csv"], "would be overwritten"),
        ("x,y\n1,0\n3,5\n", ["--target", "y", "-o", "no/m.json"], "Cannot write no/m.json"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(cli, tmp_path, content, words, message):
    if content:
        (tmp_path / "data.csv").write_text(content)
    done = cli("fit", "data.csv", "-o", "m.json", *words, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"data.csv"}


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-Ximporttime", "-c", "from fitline.cli import main; main()", "-h"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_large_file_fits_under_a_cap_of_one_gigabyte(cli, large):
    import resource

    def capped():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each thread reserves more
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    assert "600,000 used" in cli("fit", large, "--target", "price", preexec_fn=capped).stdout


@posix_only
def test_a_terminal_gets_a_progress_bar(large):
    ours, theirs = os.openpty()
    command, environment = [FITLINE, "fit", large, "--target", "price"], {"TERM": "xterm"}
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True, env=environment)
    assert b"Reading" in os.read(ours, 10_000)


@posix_only
def test_a_closed_pipe_ends_quietly(model, large):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([FITLINE, "predict", model, large], **pipes) as running:
        assert running.stdout.readline().startswith(b"area,rooms,price,prediction")
        running.stdout.close()
        assert running.stderr.read() == b""


@posix_only
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_a_kill_leaves_no_file(model, large, tmp_path, ending):
    command = [FITLINE, "predict", model, large, "--json", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.read(1)  # it is now writing, and waits for this pipe
        running.send_signal(ending)
        errors = running.communicate()[1]
    assert (running.returncode != 0, b"Traceback" in errors) == (True, False)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@posix_only
def test_a_full_disk_leaves_the_old_file(cli, model, large, tmp_path, name):
    import resource

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    (tmp_path / name).write_text("old")
    done = cli("predict", model, large, "-o", tmp_path / name, preexec_fn=little_room)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@posix_only
def test_a_kill_removes_the_copy_of_piped_data(tmp_path):
    command = [FITLINE, "fit", "/dev/stdin", "--target", "y"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as running:
        running.stdin.write(b"x,y\n" + b"1,2\n" * 100_000)  # more than a pipe holds
        assert len(list(tmp_path.iterdir())) == 1
        running.terminate()
        assert running.wait(20) == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "words",
    [
        "fit s*.csv --target price -o s1.csv",
        "fit s2.csv --target price -o s1.csv",
        "update {model} s2.csv -o s1.csv",
        "predict {model} s*.csv -o s1.csv",
        "predict {model} ~/s1.csv -o s1.csv",
        "predict {model} s1.csv -o ~/s1.csv",
        "predict {model} parts -o parts/a.parquet",
    ],
)
def test_no_output_replaces_data(cli, model, houses, tmp_path, words):
    (tmp_path / "parts").mkdir()
    pd.read_csv(houses).to_parquet(tmp_path / "parts" / "a.parquet")
    for name in ("s1.csv", "s2.csv"):
        (tmp_path / name).write_bytes(houses.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    home = os.environ | {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    done = cli(*(word.format(model=model) for word in words.split()), cwd=tmp_path, env=home)
    assert (done.returncode, "Choose another name" in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_each_front_end_spells_a_cure_in_its_own_way(cli, houses):
    with pytest.raises(fitline.FitlineError, match="add method='ridge'") as refusal:
        fitline.fit(houses, "price", l1_ratio=0.5)
    named = [(option.name, option.value) for option in refusal.value.options]
    assert named == [("l1_ratio", None), ("method", "ridge")]
    said = cli("fit", houses, "--target", "price", "--l1-ratio", "0.5").stderr
    assert "no use for --l1-ratio. Drop it, or add --method ridge." in said


def test_residuals_can_be_tested_on_a_copy_that_is_read_otherwise(cli, model, houses, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.read_csv(houses)[::-1][:8].to_excel(book, sheet_name="some", index=False)
        pd.read_csv(houses).to_excel(book, sheet_name="all", index=False)
    done = cli("diagnose", model, tmp_path / "book.xlsx", "--sheet", "all", "--json")
    assert json.loads(done.stdout) == pytest.approx(
        fitline.diagnose(fitline.load(model), houses).to_dict()
    )


def test_every_option_and_command_that_a_message_names_exists():
    source = "".join(p.read_text("utf-8") for p in Path(fitline.__file__).parent.rglob("*.py"))
    commands = (import_module(f"fitline.cli.{name.replace('-', '_')}") for name in COMMANDS)
    flags = {
        flag for module in commands for option in module.command.params for flag in option.opts
    }
    assert {as_flag(Option(name)) for name in re.findall(r'\bOption\("(\w+)"', source)} <= flags
    for name in re.findall(r'\bCommand\("(\w+)"', source):
        owner = {"fitline": fitline, "model": fitline.Model}[str(Command(name)).split(".")[0]]
        assert name in COMMANDS and hasattr(owner, name)


def test_a_models_rows_are_read_with_the_codes_that_are_given(cli, model, houses):
    done = cli("slopes", model, houses, "--missing-codes", "rooms=-1", "--types", "area=NUMBER")
    assert done.stdout == cli("slopes", model, houses).stdout != ""
    refused = cli("diagnose", model, houses, "--decimal", ";")
    assert refused.returncode == 2 and "--decimal cannot be ';'" in refused.stderr
