"""A workbook is read as it looks; and the files of Stata and SPSS."""

import re
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from reading import contents, kinds_of_note, read_table

import fitline
from fitline.io.batch import date_years

DATA = Path(__file__).with_name("data")


def test_merged_cells_percentages_durations_and_hidden_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet, old = book.add_worksheet("now"), book.add_worksheet("old")
        sheet.write_row("C2", ["Office:", "Berlin", "By:", "Valuation", "Status:", "final"])
        sheet.merge_range("C4:C5", "zone")
        sheet.merge_range("D4:E4", "Visits")
        sheet.write_row("D5", ["bounce", "length"])
        sheet.merge_range("C6:C7", "east")
        sheet.write("C8", "west")
        percent, time = (book.add_format({"num_format": code}) for code in ("0.0%", "[h]:mm:ss"))
        sheet.write_column("D6", [0.07, 0.01234], percent)
        sheet.write_formula("D8", "=1/2", percent, 0.5)
        sheet.write_column("E6", [1.5, 155 / 86_400, 100], time)
        old.write_row("A1", ["zone", "bounce", "length"])
        old.write_row("A2", ["north", 1, 2])
        old.hide()
    table = read_table(tmp_path / "book.xlsx")
    wanted = {"bounce": [7, 1.234, 50], "length": [129_600, 155, 8_640_000]}
    assert contents(table) == {"zone": ["east", "east", "west"], **wanted}
    assert kinds_of_note(table) == {"title": 2, "hidden_sheets": 1}
    assert contents(read_table(tmp_path / "book.xlsx", sheet="old"))["zone"] == ["north"]
    named = read_table(tmp_path / "book.xlsx", header_row=5)
    assert contents(named) == contents(table)
    with pytest.raises(fitline.FitlineError, match="no header in row 3"):
        read_table(tmp_path / "book.xlsx", header_row=3)


def test_a_format_1_model_of_percent_cells_predicts_as_it_did(tmp_path):
    """Release 0.1.0 saved the model from this simulated workbook, and gave these predictions."""
    fitline.load(DATA / "percent_cells.json").save(tmp_path / "again.json")
    row = {"day": "15.03.24", "discount": 0.12, "share (%)": 0.5, "shop": "n.a"}
    for model in map(fitline.load, [DATA / "percent_cells.json", tmp_path / "again.json"]):
        np.testing.assert_allclose(
            [*model.predict(DATA / "percent_cells.xlsx")[:3], *model.predict(row)],
            [214.19432123807044, 155.88757862548485, 156.1297749160954, 179.64116688276198],
            rtol=1e-12,
        )


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_stata_and_spss(tmp_path, suffix):
    frame = pd.DataFrame({"age": [30.5, np.nan, 99], "sex": [1, 2, 1]})
    labels = {"sex": {1: "man", 2: "woman"}, "age": {99: "oldest"}}
    path = tmp_path / f"survey.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    assert contents(read_table(path)) == {"age": [30.5, None, 99], "sex": ["man", "woman", "man"]}
    path.write_bytes(path.read_bytes()[:90])
    with pytest.raises(fitline.FitlineError, match="Cannot read"):
        read_table(path)


def test_codes_that_share_a_label_stay_apart(tmp_path):
    labels = {"score": {1: "never", 2: "..", 3: "..", 4: "always"}}
    frame = pd.DataFrame({"score": [1, 2, 3, 4]})
    pyreadstat.write_sav(frame, str(tmp_path / "a.sav"), variable_value_labels=labels)
    wanted = ["never", ".. (2)", ".. (3)", "always"]
    assert contents(read_table(tmp_path / "a.sav"))["score"] == wanted


@pytest.mark.parametrize(
    ("suffix", "shown_as", "stored", "wanted"),
    [
        ("dta", "%td", 20089, "2015-01-01"),
        ("dta", "%tdDD_Mon_YY", -1, "1959-12-31"),
        ("dta", "%tc", 20089 * 86_400_000, "2015-01-01"),
        ("dta", "%tw", 55 * 52 + 2, "2015-01-15"),
        ("dta", "%tm", 661, "2015-02-01"),
        ("dta", "%tq", 221, "2015-04-01"),
        ("dta", "%th", 111, "2015-07-01"),
        ("sav", "MOYR8", 13_639_449_600, "2015-01-01"),
        ("sav", "EDATE10", 13_639_449_600, "2015-01-01"),
        ("sav", "TIME8", 25 * 3600, 25 * 3600),
    ],
)
def test_dates_and_durations_of_stata_and_spss(tmp_path, suffix, shown_as, stored, wanted):
    frame, path = pd.DataFrame({"x": [stored, np.nan], "y": [1, 2]}), tmp_path / f"a.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_format={"x": shown_as})
    value = date_years(date.fromisoformat(wanted)) if isinstance(wanted, str) else wanted
    assert contents(read_table(path))["x"] == [pytest.approx(value, rel=1e-12), None]


@pytest.mark.parametrize("unstated", [rb"^$", rb' r="[A-Z]+[0-9]+"', rb' r="[A-Z]*[0-9]+"'])
def test_workbooks_from_other_programs(tmp_path, unstated):
    """Cells and rows need not state their places, and errors may be newer than the reader."""
    with xlsxwriter.Workbook(tmp_path / "excel.xlsx") as book:
        sheet, scratch = book.add_worksheet(), book.add_worksheet()
        sheet.write_row("A1", ["y", "discount", "wait"])
        sheet.write_column("A2", [1, 2])
        sheet.write_column("B2", [0.12, 0.3, 0.05], book.add_format({"num_format": "0%"}))
        sheet.write_column("C2", [0.5, 2, 0.25], book.add_format({"num_format": "[mm]"}))
        for page in (sheet, scratch):
            page.write_formula("A4", "=B:B", None, "#REF!")
        scratch.hide()
    path = tmp_path / "other.xlsx"
    with ZipFile(tmp_path / "excel.xlsx") as old, ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(unstated, b"", old.read(name)).replace(b"#REF!", b"#SPILL!"))
    wanted = {"y": [1, 2, None], "discount": [12, 30, 5], "wait": [43_200, 172_800, 21_600]}
    assert contents(read_table(path)) == wanted
