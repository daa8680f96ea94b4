"""A file to predict comes back whole, with its values as they were read. Simulated data."""

import io
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from click.testing import CliRunner

import fitline
from fitline.cli.predict import command

GERMAN = (
    "id;area;age;asked;sold;share;note\n"
    "12345678901234567;80,5;4;567.526;31.01.2024;12,5%;=1+1\n"
    "007;61;30;1.250.000;01.02.2024;7%;\n"
)


@pytest.fixture
def predict(homes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitline.fit(homes, "price", features=["area", "age"]).save("model.json")

    def run(text, *words):
        Path("new.csv").write_text(text, encoding="utf-8")
        words = ["model.json", "new.csv", *words]
        return CliRunner().invoke(command, words, catch_exceptions=False)

    return run


def test_every_row_returns_in_its_place(predict):
    rows = ["-,-", "90,4", ",", "70,9", "85,lots", "1,2,3", "61,7", "about 90,", "By: Ann,"]
    done = predict("\n".join(["area,age", *rows, "", ""]))
    table = pl.read_csv(io.StringIO(done.stdout), infer_schema=False).fill_null("")
    assert (table["area"] + "," + table["age"]).to_list() == rows
    assert np.flatnonzero(table["prediction"] != "").tolist() == [1, 3, 4, 6]
    assert "Rows with flags: unreadable:area (1), unreadable:age (1), no_data (5)" in done.stderr
    assert np.isnan(fitline.load("model.json").predict("new.csv")).sum() == 5


def test_a_semicolon_file_returns_with_one_decimal_mark(predict):
    header, first, _second = predict(GERMAN).stdout.splitlines()
    assert header.endswith("note;prediction;lower;upper;flags")
    wanted = fitline.load("model.json").predict({"area": 80.5, "age": 4})[0]
    assert first.startswith("12345678901234567;80,5;4;567.526;")
    assert "." not in first.split(";")[7]
    assert float(first.split(";")[7].replace(",", ".")) == pytest.approx(wanted)


def test_a_workbook_and_a_parquet_file_hold_the_values(predict):
    predict(GERMAN, "-o", "out.xlsx")
    _header, first, second = openpyxl.load_workbook("out.xlsx").active.values
    assert first[:7] == ("12345678901234567", 80.5, 4, 567526, datetime(2024, 1, 31), 0.125, "=1+1")
    assert second[:5] == ("007", 61, 30, 1250000, datetime(2024, 2, 1))
    predict(GERMAN, "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").row(1)[:5] == ("007", 61, 30, 1250000, date(2024, 2, 1))


def test_long_whole_numbers_are_not_rounded(predict):
    pl.DataFrame({"id": [2**62 + 1], "area": [80], "age": [4]}).write_parquet("new.parquet")
    CliRunner().invoke(command, ["model.json", "new.parquet", "-o", "out.xlsx"])
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == str(2**62 + 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["full.xlsx", "full.csv", "full.parquet"])
def test_a_full_disk_gives_one_message(predict, name):
    Path(name).symlink_to("/dev/full")
    with pytest.raises(fitline.FitlineError, match=r"Cannot write.*No space left"):
        predict(GERMAN, "-o", name)


def test_absent_columns_are_named_together_or_assumed(homes):
    homes.loc[:20, "age"] = np.nan
    model = fitline.fit(homes, "price", features=["area", "age", "district"])
    with pytest.raises(fitline.FitlineError, match="lacks the columns 'area', 'age'"):
        model.predict(homes[["district"]])
    with pytest.warns(UserWarning, match="lacks age"):
        values = model.predict(homes[["area", "district"]])
    np.testing.assert_array_equal(values, model.predict(homes.assign(age=np.nan)))
    with pytest.raises(fitline.FitlineError, match="Did you mean 'agee'"):
        model.predict(homes.rename(columns={"age": "agee"}))


def test_a_gap_that_is_a_usual_level_is_no_flag(homes):
    homes["pool"] = np.where(np.arange(len(homes)) % 10, None, ["small", "large"] * 200)
    homes.loc[::20, "pool"] = "large"
    model = fitline.fit(homes, "price", features=["area", "district", "pool"])
    rows = {"area": [90, 90], "district": ["east", None], "pool": [None, None]}
    assert model.predict_interval(rows).flags == [[], ["missing:district"]]


def test_a_model_fitted_without_guesses_reads_new_rows_without_them(homes, predict):
    rows = "id,area,age\na,90,4\nb,70,9\nc,61,7\nTotal,221,20\n"
    assert "no_data" in predict(rows).stdout
    assert np.isnan(fitline.load("model.json").predict("new.csv")).tolist() == [0, 0, 0, 1]
    model = fitline.fit(homes, "price", features=["area", "age"], guess=False)
    model.save("model.json")
    expected = model.intercept + model.coef @ [221, 20]
    assert model.predict("new.csv")[3] == pytest.approx(expected)
    assert pl.read_csv(predict(rows).stdout.encode())["prediction"][3] == pytest.approx(expected)
