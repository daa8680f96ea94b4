"""The account of rows, the profile of columns, and tables written for Excel."""

import csv
import io
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline.data import profile
from fitline.errors import FitlineError
from fitline.io import account
from fitline.io.account import Account, Repeats
from fitline.io.batch import Batch
from fitline.io.writing import write_csv, write_table


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.booleans(), min_size=1, max_size=30), st.integers(0, 30))
def test_accounts_of_any_split_add_up_to_the_whole(gaps, cut):
    def of(mask):
        return Account.of(Batch(0, len(mask), unreadable={"y": mask}), {("no_target", "y"): mask})

    mask = np.array(gaps)
    whole = of(mask[:cut]) + of(mask[cut:]).shifted(cut)
    assert whole == of(mask)
    assert whole.rows_used == gaps.count(False)
    rows = [row for tally in whole.left_out for row in tally.rows]
    assert rows == [place + 1 for place, gap in enumerate(gaps) if gap][:5]


def test_the_account_in_words():
    left = Account.of(Batch(10, 3), {("no_target", "price"): np.array([False, True, True])})
    assert left.with_repeats(Repeats.of(np.array([7, 7, 9], np.uint64))).describe() == [
        "Rows: 3 read, 1 used, 2 left out.",
        "Left out 2 rows: no value for the target 'price' (data rows 12, 13).",
        "1 row repeats an earlier row exactly, and was kept.",
    ]


@pytest.mark.parametrize(("most", "exact"), [(10**6, True), (20_000, False)])
def test_repeats_are_exact_or_a_labelled_estimate(monkeypatch, most, exact):
    monkeypatch.setattr(account, "MAX_FINGERPRINTS", most)
    random = np.random.default_rng(0)
    rows = random.integers(0, 2**64, 200_000, np.uint64)
    rows = random.permutation(np.concatenate([rows, rows[:50_000]]))
    repeats = sum(map(Repeats.of, np.array_split(rows, 25)), Repeats())
    assert repeats.exact == exact
    assert repeats.count == pytest.approx(50_000, rel=0 if exact else 0.05)
    assert sum(map(len, repeats.runs)) <= most


@pytest.mark.parametrize("spelled", [int, str])
def test_rows_that_differ_in_a_long_number_are_no_repeats(spelled):
    columns = {"shop": [spelled(2**60 + n % 4) for n in range(6)], "price": [5] * 6}
    assert profile.inspect(columns, types={"shop": "category"}).account.repeats == 2


def test_inspect():
    columns = {
        "No": [1, 2, 3, 4, 5, 6],
        "area": ["80㎡", "60㎡", "80㎡", "暂无数据", "8**", "100㎡"],
        "sold": ["2024-01-01", "2024-01-03", "2024-01-01", "2024-01-05", "2024-01-09", None],
        "town": ["Old", "new", "Old", "New", "old", "Old"],
        "price": [300, 200, 300, 250, np.inf, 400],
    }
    report = profile.inspect(columns, "price").to_dict()
    json.dumps(report, allow_nan=False)
    assert (report["rows"], report["repeats"]) == (6, 1)
    area, sold, town = (report["columns"][name] for name in ("area", "sold", "town"))
    assert [area[key] for key in ("unit", "missing", "unreadable", "median")] == ["m²", 2, 1, 80]
    assert (sold["kind"], sold["median"], sold["max"]) == ("date", "2024-01-03", "2024-01-09")
    assert (town["levels"], town["commonest"]) == (2, ["Old", "New"])
    roles = [column["role"] for column in report["columns"].values()]
    assert roles == ["left_out", "feature", "feature", "feature", "target"]


def test_inspect_shows_what_a_fit_of_the_likely_target_would_see():
    columns = {"unit price": [4, 5, 6, 7], "area": [10, 20, 40, 90], "总价": [40, 100, 240, None]}
    report = profile.inspect(columns).to_dict()
    assert (report["target"], report["target_guessed"]) == ("总价", True)
    area = report["columns"]["area"]
    assert (area["median"], area["median_all_rows"], area["max"]) == (20, 30, 90)
    assert "Medians are of the 3 rows" in report["notes"][1]
    assert profile.inspect(columns, "area").columns["area"].median == 30
    assert profile.inspect({"old price": [1, 2], "new price": [3, 5]}).target is None


def test_the_inspect_command(cli, houses):
    report = json.loads(cli("inspect", houses, "--json").stdout)
    assert (report["rows"], report["columns"]["area"]["median"]) == (16, 99.5)
    assert "16 rows, 3 columns" in cli("inspect", houses).stdout


def test_a_median_past_the_memory_bound_is_labelled(monkeypatch):
    monkeypatch.setattr(profile, "MEDIAN_CELLS", 10_000)
    found = profile.inspect({"x": np.linspace(0, 1, 100_001)}).columns["x"]
    assert (found.low, found.high, found.exact) == (0, 1, False)
    assert found.median == pytest.approx(0.5, abs=0.03)


TEXTS = ["浦东", "=1+1", "@SUM(A1)", "-2+3", "{=A1}", "-7.5", "007", "-"]
FRAME = pl.DataFrame({"=name": TEXTS, "value": np.arange(8) / -3})


def test_csv_opens_in_excel(tmp_path):
    write_table(tmp_path / "out.csv", [FRAME[:3], FRAME[3:]])
    saved = (tmp_path / "out.csv").read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf")
    names, values = zip(*csv.reader(io.StringIO(saved.decode("utf-8-sig"))), strict=True)
    assert names == ("'=name", "浦东", "'=1+1", "'@SUM(A1)", "'-2+3", "{=A1}", "-7.5", "007", "-")
    assert list(map(float, values[1:])) == FRAME["value"].to_list()
    write_csv(stream := io.BytesIO(), [FRAME])
    assert stream.getvalue() == saved[3:]


def test_xlsx_holds_no_formula(tmp_path):
    write_table(tmp_path / "out.xlsx", [FRAME[:3], FRAME[3:]])
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *TEXTS[:5], -7.5, "007", "-"]
    assert "f" not in {cell.data_type for cell in cells}


def test_parquet_is_unchanged(tmp_path):
    write_table(tmp_path / "out.parquet", [FRAME[:3], FRAME[3:]])
    assert pl.read_parquet(tmp_path / "out.parquet").equals(FRAME)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    def frames():
        yield FRAME
        raise FitlineError("stop")

    (tmp_path / name).write_text("old")
    with pytest.raises(FitlineError, match="stop"):
        write_table(tmp_path / name, frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
