"""A model reads new cells as it read its own, unless a whole table is plainly of another kind."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pinning import SAVED
from reading import read_table

import fitline
from fitline.io.batch import Column, date_text

POINT = Column("x", "number", grouped=True)
COMMA = Column("x", "number", decimal=",", grouped=True)
MONTH_FIRST = Column("x", "date", date_order="mdy")


def read(data, column, **options):
    values = read_table(data, columns=[column], **options).sample.numbers["x"]
    if column.kind == "date":
        return [None if np.isnan(value) else date_text(value) for value in values]
    return values.tolist()


def saved(folder, separator=",", **columns):
    pd.DataFrame(columns).to_csv(folder / "new.csv", sep=separator, index=False)
    return folder / "new.csv"


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    area, days = rng.integers(600, 3000, 200), pd.date_range("2022-01-01", periods=200, freq="2D")
    price = area + np.arange(200) + rng.normal(size=200)
    homes = {"area": [f"{a:,}" for a in area], "sold": days.strftime("%m/%d/%y"), "price": price}
    return fitline.fit(homes, "price")


@pytest.mark.parametrize("typo", [{"area": "1,80"}, {"sold": "13/8/22"}])
@pytest.mark.parametrize("others", [1, 20])
def test_a_typo_changes_no_other_row_and_is_flagged(tmp_path, model, typo, others):
    row = {"area": "1,155", "sold": "01/08/22"}
    rows = [row] * others + [row | typo]
    for data in (rows, frame := pd.DataFrame(rows), saved(tmp_path, **frame)):
        band = model.predict_interval(data)
        np.testing.assert_allclose(band.prediction[:-1], model.predict(row)[0], rtol=1e-12)
        assert [bool(flags) for flags in band.flags] == [False] * others + [True]


@pytest.mark.parametrize(
    ("column", "cells", "first"),
    [
        (POINT, ["1,155"] * 30 + ["1,80", "2,10", "3,5"], 1155),
        (POINT, ["1.155", "89,5", "70,25", "1.200,5"], 1155),
        (COMMA, ["1.155", "1.80"], 1155),
        (COMMA, ["1.155", "1.8", "2.25", "3.5"], 1.155),
        (Column("x", "number", decimal=","), ["61,125", "1.5"], 61.125),
        (Column("x", "number", decimal=None), ["1,155", "1,80"], 1155),
        (MONTH_FIRST, ["01/08/22"] * 30 + ["13/8/22", "14/8/22", "15/8/22"], "2022-01-08"),
        (MONTH_FIRST, ["01/08/22", "13/8/22", "14/8/22", "15/8/22"], "2022-08-01"),
    ],
)
def test_only_many_cells_change_the_notation(tmp_path, column, cells, first):
    assert read({"x": cells}, column)[0] == read(saved(tmp_path, x=cells), column)[0] == first


def test_an_option_changes_the_notation():
    assert read({"x": ["1,155"]}, POINT, decimal=",") == [1.155]
    assert read({"x": ["01/08/22"]}, MONTH_FIRST, date_order="dmy") == ["2022-08-01"]


def test_semicolons_put_a_decimal_point_in_doubt(tmp_path):
    path = saved(tmp_path, ";", x=["1,155"] * 9 + ["1,80"], z=range(10))
    with pytest.raises(fitline.FitlineError, match=r"1.155 or 1155.*decimal="):
        read(path, POINT)
    assert read(saved(tmp_path, ";", x=["1.155"], z=["89,5"]), POINT) == [1155]
    assert read(saved(tmp_path, ";", x=["1.155"], z=[3]), COMMA) == [1155]


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["930103", "050103", "200103"], ["1993-01-03", "2005-01-03", "2020-01-03"]),
        ([930103, 50103, 105], ["1993-01-03", "2005-01-03", "2000-01-05"]),
        ([201012, 202401], ["2010-12-01", "2024-01-01"]),
        ([41203, 45292], ["2012-10-21", "2024-01-01"]),
        ([1130131], ["2024-01-31"]),
    ],
)
def test_digits_with_the_year_first(cells, days):
    table = read_table({"x": cells}, types={"x": "date"}, date_order="ymd")
    assert list(map(date_text, table.sample.numbers["x"])) == days
    assert read({"x": cells[-1:]}, table.columns["x"]) == days[-1:]


def test_a_typo_does_not_settle_the_decimal_mark_of_a_fit(tmp_path):
    path = saved(tmp_path, x=[f"1,{n}" for n in range(155, 185)] + ["1,80"], y=range(31))
    assert read_table(path).sample.numbers["x"][0] == 1155


def test_a_typo_changes_no_number_that_is_written_back(tmp_path):
    notation = read_table(saved(tmp_path, x=["1,155", "1,80"]), columns=[POINT]).notation()
    assert notation.decimal == "."
    assert notation.values(pl.Series("x", ["1,155"])).cells.to_list() == [1155]


def test_a_format_1_model_still_reads_thousands_of_euros(tmp_path):
    document = json.loads((SAVED / "format-1-houses.json").read_text(encoding="utf-8"))
    document["model"]["design"]["columns"][0]["unit"] = "€"
    document["model"]["census"]["extents"]["area"] |= {"low": 9e4, "high": 4e5}
    (tmp_path / "old.json").write_text(json.dumps(document))
    model = fitline.load(tmp_path / "old.json")
    for cell in ("250.000 €", "250000 €", "250000.00 €"):
        assert model.predict({"area": cell, "rooms": 4}) == model.predict([250_000, 4])
