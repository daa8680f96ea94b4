"""Cells as people write them, in a file, in a new file for a saved model, and typed."""

import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read_table

import fitline
from fitline.errors import FitlineError
from fitline.io.batch import Column, date_text
from fitline.io.cells.typed import read_values

NAN = float("nan")
quickly = settings(max_examples=60, deadline=None, derandomize=True)


def read(cells, name="x", **options):
    table = read_table({name: cells}, **options)
    return table.columns[name], table.sample


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["89.5平米", "120平米", "77㎡", "暂无数据"], [89.5, 120, 77, NAN], "平米"),
        (["87.42㎡", "９０㎡"], [87.42, 90], "m²"),
        (["350万", "1.2亿", "\n 126\n万\n", "420"], [350, 12000, 126, 420], "万"),
        (["8000", "1.2万", "9500", "3万"], [8000, 12000, 9500, 30000], None),
        (["单价39035元/平米", "单价21,067元/平", "单价9元/平米"], [39035, 21067, 9], "元/平米"),
        (["1992年建", "2002年建", "2011年建"], [1992, 2002, 2011], "年建"),
        (["$1,167", "-$20.50", "($3)", "$1.2M"], [1167, -20.5, -3, 1.2e6], "$"),
        (["1.250.000 €", "980.000 €", "12,5 €"], [1250000, 980000, 12.5], "€"),
        (["1\u00a0234,5", "−7,25", "3-", "1'000"], [1234.5, -7.25, -3, 1000], None),
        (["12,34,567", "1,000"], [1234567, 1000], None),
        (["['89平米']", "['70.5平米']"], [89, 70.5], "平米"),
        (["面积：89", "面积：70.5"], [89, 70.5], None),
        (["₹42 Lac", "₹1.2 Cr", "₹95 Lac"], [42, 120, 95], "₹Lac"),
        (
            ["9,800万円", "1億2000万円", "2億円", "1億50万円", "1億2,500万円", "980万円"],
            [9800, 12000, 20000, 10050, 12500, 980],
            "万円",
        ),
        (["€ 310.000 k.k.", "€ 1.250.000 v.o.n."], [310000, 1250000], "€"),
        (["ca. 85,5 m²", "70 m²", "约90㎡"], [85.5, 70, 90], "m²"),
        (["₹12,087 per sqft", "₹950/sqft"], [12087, 950], "₹per sqft"),
        (["240 m³", "176 m3", "301 m³"], [240, 176, 301], "m³"),
        (["Rs.250", "Rs.12.76"], [250, 12.76], "Rs."),
        (["USD100", "USD250"], [100, 250], "USD"),
        (["250.000 €", "99.000 €"], [250000, 99000], "€"),
        (["€250,000", "€99,000"], [250000, 99000], "€"),
        (["12%", "7.5 %", "-"], [12, 7.5, NAN], "%"),
        (["1,200 sqft", "950 sq ft"], [1200, 950], "sqft"),
        (["â‚¹33.8 Lac", "â‚¹1.2 Cr", "â‚¹95 Lac"], [33.8, 120, 95], "Lac"),
        (["~25,3 triệu", "2 tỷ 300 triệu", "625 nghìn"], [25.3, 2300, 0.625], "triệu"),
        (["3억 5,000만원", "9,800만원", "12억원"], [35000, 9800, 120000], "만원"),
        (["4,5 млн руб.", "900 тыс. руб.", "7 млн руб."], [4.5, 0.9, 7], "млн руб."),
        (["3½", "2 ¼", "4"], [3.5, 2.25, 4], None),
        (["0:02:35", "36:00:01", "00:00:07.5"], [155, 129601, 7.5], "sec"),
        (["5", *["#NULL!", ".a", "n.a", "#DIV/0!", "#WERT!"] * 2], [5, *[NAN] * 10], None),
        (["一", "两", "十二", "二十"], [1, 2, 12, 20], None),
        (["TRUE", "false", "NA"], [1, 0, NAN], None),
        ([".11019", "-6.860120914", "1E-3", " inf "], [0.11019, -6.860120914, 1e-3, np.inf], None),
    ],
)
def test_numbers(cells, values, unit):
    column, batch = read(cells)
    assert (column.kind, column.unit) == ("number", unit)
    np.testing.assert_array_equal(batch.numbers["x"], values)
    assert not batch.unreadable


@pytest.mark.parametrize(
    "cell",
    [
        "1**",
        "100-200万",
        "100万以上",
        "about 5",
        "3室2厅",
        "89平米",
        "10²",
        "1万5",
        "2万3亿",
        "①5",
        "5万 (per m²)",
    ],
)
def test_what_is_not_a_number_is_unreadable(cell):
    _, batch = read(["350万", "420万", "96万", "510万", cell])
    assert np.isnan(batch.numbers["x"][-1])
    assert batch.unreadable["x"].tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    "cells",
    [
        ["z1", "z2", "z3"],
        ["Zone 1", "Zone 2", "Zone 3"],
        ["1号线", "2号线", "9号线"],
        ["1st", "2nd", "3rd", "4th"],
        ["1Story", "2Story", "1.5Fin"],
        ["1Story", "2Story"] * 8 + ["1.5Fin", "2.5Fin", "SLvl"],
        ["1", "2", "3", "4+"],
        ["0-10", "10-20", "20-30"],
        ["1A", "2A", "3A"],
        ["50-", "55-", "60-", "65-"],
        ["(1)", "(2)", "(3)"],
        ["0-5yrs", "6-11yrs", "12+ yrs"],
        ["<9years", "12years", "16years", ">16years"],
        ["2 ROOM", "3 ROOM", "4 ROOM", "5 ROOM", "EXECUTIVE"],
        [*map(str, range(101, 119)), "174A", "174B"],
        [*map(str, range(100, 400)), "207a"],
        ["1", "2", "3", "None"],
        ["1/1", "1/25", "1/625"],
        ["2014", "2014Q1", "2014Q2", "2014Q3", "2014Q4"],
        ["BB", "Bb", "bb"],
        ["+", "-", "?"],
        ["K", "Na", "Mg"],
    ],
)
def test_labels_with_digits_are_levels(cells):
    table = read_table({"x": cells * 5})
    assert [column.kind for column in table.columns.values()] == ["category"]
    assert table.sample.levels["x"].labels == list(dict.fromkeys(cells))


def test_a_letter_is_no_unit_for_being_in_the_name():
    assert np.isnan(read([*map(str, range(100, 130)), "174B"], "block")[1].numbers["block"][-1])


def test_a_few_amounts_with_a_typo_stay_numbers():
    batch = read(["5%", "10%", "15%"] * 9 + ["1O%"])[1]
    np.testing.assert_array_equal(batch.numbers["x"][-3:], [10, 15, NAN])


def test_a_rare_spelling_is_a_typo_unless_guessing_is_off():
    cells = ["North"] * 30 + ["north"] * 3 + ["South"] * 30
    assert read(cells)[1].levels["x"].labels == ["North", "South"]
    assert read(cells, guess=False)[1].levels["x"].labels == ["North", "north", "South"]


@pytest.mark.parametrize(
    "options",
    [{"formula": "y ~ a | x"}, {"formula": "y ~ C(x)"}, {"cluster_by": "x"}, {"keys": ("x",)}],
)
@pytest.mark.parametrize(
    "cells",
    [[*map(str, range(100, 700)), "136A", "136a"], ["1.1", "1.10", "1.2"], ["5 kg", "5000 g"]],
)
def test_a_key_keeps_every_label(cells, options):
    assert read(cells, **options)[1].levels["x"].labels == cells


def test_levels_that_differ_in_case_are_saved_apart(tmp_path):
    table = {"gene": ["BB", "Bb", "bb"] * 4, "y": [1, 4, 9] * 2 + [3, 6, 11] * 2}
    fitline.fit(table, "y").save(tmp_path / "model.json")
    predicted = fitline.load(tmp_path / "model.json").predict({"gene": ["bb", "Bb ", "BB"]})
    np.testing.assert_allclose(predicted, [10, 5, 2])


@quickly
@given(
    cents=st.lists(st.integers(-(10**13), 10**13), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
    dress=st.sampled_from(["{}", "${}", "{} €", "{}万", "单价{}元/平米", "{}㎡", "{}%"]),
)
def test_any_amount_in_any_style_reads_back(cents, marks, dress):
    amounts = [Decimal(cent) / 100 for cent in cents]
    cells = [dress.format(f"{a:,.2f}".translate(str.maketrans(",.", marks))) for a in amounts]
    assert read(cells)[1].numbers["x"].tolist() == [float(amount) for amount in amounts]


@quickly
@given(st.lists(st.text("019.,-/ |:()%$万室厅年月e²T", max_size=12), min_size=1, max_size=8))
def test_any_cells_are_read_or_refused_cleanly(cells):
    try:
        _, batch = read(cells)
    except FitlineError as error:
        assert "--decimal" in str(error) or "--date-order" in str(error)
    else:
        assert all(np.isnan(batch.numbers[n][mask]).all() for n, mask in batch.unreadable.items())
        assert batch.size == len(cells)


def test_an_ambiguous_mark_names_the_option(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text("area;price\n80;1.250\n60;980\n")
    with pytest.raises(FitlineError, match=r"'price' has 1\.250.*1\.25 or 1250.*decimal="):
        read_table(path).sample  # noqa: B018
    assert read_table(path, decimal=",").sample.numbers["price"][0] == 1250
    path.write_text("area;price\n80,5;1.250\n60;980\n")
    assert read_table(path).sample.numbers["price"][0] == 1250


@quickly
@given(
    day=st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    spelling=st.sampled_from(
        [
            *["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y%m%dT000000", "%Y-%m-%dT00:00:00Z"],
            *["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"],
            *["%Y年%m月%d日", "%m/%d/%y 12:00 AM"],
        ]
    ),
)
def test_any_date_in_any_spelling_reads_back(day, spelling):
    days = [day, date(2045, 1, 31)]
    column, batch = read([one.strftime(spelling) for one in days])
    assert column.kind == "date"
    elapsed = [(one - date(1970, 1, 1)) / timedelta(days=365.2425) for one in days]
    np.testing.assert_allclose(batch.numbers["x"] - 1970, elapsed, rtol=0, atol=1e-11)
    assert date_text(batch.numbers["x"][0]) == day.isoformat()


def test_dates_that_need_care():
    cells = ["2024-01-02T01:00:00-01:30", "2024-01-02 01:00", "2024-02-30", "03/04/2024"]
    _, batch = read([*cells, *["2024-05"] * 5])
    assert batch.numbers["x"][0] == batch.numbers["x"][1]
    assert np.flatnonzero(batch.unreadable["x"]).tolist() == [2, 3]
    assert date_text(read([45322, 45323], "sale_date")[1].numbers["sale_date"][0]) == "2024-01-31"
    assert days_of([45322, 45329], "Week")[0] == "2024-01-31"
    with pytest.raises(FitlineError, match=r"01/02/2024.*date_order="):
        read(["01/02/2024", "03/04/2024"])
    assert date_text(read(["01/02/2024"], date_order="dmy")[1].numbers["x"][0]) == "2024-02-01"


def test_levels_that_differ_in_case_or_spaces_are_one():
    levels = read(["Old Town", " old  town", "ＯＬＤ TOWN", "None", "n/a", "none"])[1].levels["x"]
    assert (levels.codes.tolist(), levels.labels) == ([0, 0, 0, 1, -1, 1], ["Old Town", "None"])


def test_a_postcode_is_a_level_however_it_is_stored():
    column, batch = read([2134.0, 98178.0, NAN], "zip")
    typed = read_values([column], {"ZIP": "02134"}).levels["zip"]
    assert batch.levels["zip"].labels == ["2134", "98178"]
    assert typed.keys == batch.levels["zip"].keys[:1]


LISTINGS = {
    "info": [
        "3室2厅 | 84.54平米 | 南 | 高楼层(共16层)",
        "2室1厅 | 60平米 | 2009年建 | 北 | 低楼层(共6层)",
        "4室2厅 | 120.18平米 | 南 | 23层",
    ],
    "floor": ["2/2", "1/5", "7/8"],
    "price": ["330万", "285万", "1.1亿"],
}


def test_several_facts_in_a_cell_become_columns():
    table = read_table(LISTINGS)
    numbers = {name: values.tolist() for name, values in table.sample.numbers.items()}
    assert numbers == {
        "info_室": [3, 2, 4],
        "info_厅": [2, 1, 2],
        "info_平米": [84.54, 60, 120.18],
        "info_层": [16, 6, 23],
        "floor_1": [2, 1, 7],
        "floor_2": [2, 5, 8],
        "price": [330, 285, 11000],
    }
    assert table.sample.levels["info_1"].labels == ["高楼层", "低楼层"]
    assert table.sample.levels["info_2"].labels == ["南", "北"]
    assert table.columns["info_平米"].origin == "info"


def test_no_cell_is_split_when_guessing_is_off():
    assert list(read_table(LISTINGS, guess=False).columns) == list(LISTINGS)


@pytest.mark.parametrize(
    ("cell", "odd"),
    [
        ("{} m² {} rum", "77 + 4 m² 2 rum"),
        ("{} m² {} rum", "> 200 m² 7 rum"),
        ("{} m² {} rum", "lot 400 m², 77 m² 2 rum"),
        ("{}, {} rum", "12, 77, 2 rum"),
        ("{}/{}", "12/77/2"),
    ],
)
def test_a_piece_beside_one_number_more_is_a_reported_gap(cell, odd):
    batch = read([*(cell.format(60 + n, 1 + n % 4) for n in range(30)), odd])[1]
    name, first = next(item for item in batch.numbers.items() if item[1][0] == 60)
    np.testing.assert_array_equal(first, [*range(60, 90), NAN])
    assert np.flatnonzero(batch.unreadable[name]).tolist() == [30]


@pytest.mark.parametrize(
    ("cells", "kinds"),
    [
        (["5%", "10%", "15%"], ["labels"]),
        (["2000-1", "2000-2", "2001-1"], ["labels"]),
        (["east", "west", "null"], ["labels"]),
        (["east", "west", "NA"], []),
        (["east", "west", "east "], ["merged_levels"]),
        ([19750103, 19750110, 19750217], ["dates"]),
        (["2024-01-01", "2024-01-08", "2024-01-15"], []),
    ],
)
@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
def test_a_formula_warns_of_cells_that_it_does_not_take_as_they_stand(cells, kinds):
    model = fitline.fit("y ~ x", {"x": cells * 6, "y": np.sin(range(18))})
    assert [guess.kind for guess in model.guesses] == kinds


def test_a_few_layouts_are_still_split():
    batch = read(["3室2厅", "2室1厅", "1室1厅"] * 5)[1]
    assert batch.numbers["x_室"].tolist() == [3, 2, 1] * 5


def test_new_rows_are_read_as_the_saved_columns(tmp_path):
    known = read_table(LISTINGS).columns
    columns = [known["info_室"], known["info_平米"], known["price"]]
    path = tmp_path / "new.csv"
    path.write_text(
        "PRICE ;Info;info 平米\n2亿;1室1厅;89,5㎡\n3500000元;5室;1000 sqft\nsoon;;x\n", "utf-8"
    )
    (batch,) = read_table(path, columns=columns).batches(["info_室", "info_平米", "price"])
    np.testing.assert_array_equal(batch.numbers["price"], [20000, 350, NAN])
    np.testing.assert_array_equal(batch.numbers["info_室"], [1, 5, NAN])
    np.testing.assert_allclose(batch.numbers["info_平米"], [89.5, 92.90304, NAN])
    assert set(batch.unreadable) == {"price", "info_平米"}
    with pytest.raises(FitlineError, match="no column 'info'"):
        read_table({"price": [1]}, columns=columns)


def test_a_first_row_of_typos_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "new.csv").write_text("a,b\nfoo,bar\n1,2\n3,4\n")
    table = read_table(tmp_path / "new.csv", columns=[Column("a", "number")], every_row=True)
    np.testing.assert_array_equal(table.sample.numbers["a"], [NAN, 1, 3])


def test_another_frame_is_read_like_the_first():
    other = read_table(LISTINGS).like({"info": ["1室0厅"], "floor": ["3/4"], "price": ["2亿"]})
    assert next(other.batches(["price"])).numbers["price"].tolist() == [20000]


@pytest.mark.parametrize(
    ("cells", "name", "typed", "value"),
    [
        (["89.5平米", "70平米"], "面积", "89.5", 89.5),
        (["89.5平米", "70平米"], "面积", "89.5㎡", 89.5),
        (["89.5", "70"], "面积", "89.5平米", 89.5),
        (["350", "420"], "价格（万元）", "1.2亿", 12000),
        (["47,5112", "47,6"], "lat", "47.511", 47.511),
        (["1.250.000", "980.000"], "price", "250.000", 250000),
        (["1.5", "2"], "rooms", "2,5", 2.5),
        (["1.5", "2"], "rooms", "NA", NAN),
        (["1.5", "2"], "rooms", "", NAN),
    ],
)
def test_a_typed_value_is_read_as_the_file_was(cells, name, typed, value):
    batch = read_values([read(cells, name)[0]], {name: typed})
    np.testing.assert_array_equal(batch.numbers[name], [value])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"area": "12o", "info": "3室"}, "'12o' is not a plain number"),
        ({"area": "1.2万", "info": "3室"}, "not a plain number"),
        ({"aera": 1, "info": "3室"}, "no column 'aera'.*'area'"),
        ({"area": 1}, "No value was given for info"),
        ({"area": 1, "info": "three"}, "several facts.*info_室"),
    ],
)
def test_typing_mistakes(values, message):
    columns = [Column("area", "number"), read_table(LISTINGS).columns["info_室"]]
    with pytest.raises(FitlineError, match=message):
        read_values(columns, values)
    assert np.isnan(list(read_values(columns, values, strict=False).numbers.values())).any()


def test_plain_values_do_not_load_polars():
    script = (
        "import sys; from fitline.io import account, batch; from fitline.io.cells import typed;"
        "columns = [batch.Column('a', 'number'), batch.Column('b', 'category')];"
        "row = typed.read_values(columns, {'a': '1.5', 'b': 'North'});"
        "print(row.numbers['a'][0], 'polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1.5", b"False"]


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("3. März 2023", "2023-03-03"),
        ("1er août 2022", "2022-08-01"),
        ("14 juil. 2022", "2022-07-14"),
        ("26 de febrero de 2023", "2023-02-26"),
        ("5 mei 2021", "2021-05-05"),
        ("2023.02.26 成交", "2023-02-26"),
        ("Monday, January 04, 2021", "2021-01-04"),
        ("2021-01-04 - 2021-01-10", "2021-01-04"),
        ("Jan 4 - 10, 2021", "2021-01-04"),
        ("Dec 28 - Jan 3, 2021", "2020-12-28"),
        ("4-10 Jan 2021", "2021-01-04"),
        ("2021-Jan-04", "2021-01-04"),
        ("2021 Feb", "2021-02-01"),
        ("02.2021", "2021-02-01"),
        ("Feb '21", "2021-02-01"),
        ("2021년 01월 04일", "2021-01-04"),
        ("2021/1/4 下午 11:30:00", "2021-01-04"),
        ("2021-01-04 23:00:00 EST", "2021-01-04"),
        ("2021-01-04 (Mon)", "2021-01-04"),
        ("2021M02", "2021-02-01"),
        ("25.01.-31.01.2021", "2021-01-25"),
        ("1/25/21 - 1/31/21", "2021-01-25"),
        ("2021/01/04~01/10", "2021-01-04"),
        ("20210104-20210110", "2021-01-04"),
        ("2021. 1. 4.", "2021-01-04"),
        ("21年1月4日", "2021-01-04"),
        ("107/09/01", "2018-09-01"),
        ("民國99年9月1日", "2010-09-01"),
        ("平成30年第2四半期", "2018-04-01"),
        ("31/01/2567", "2024-01-31"),
        ("2020-W53", date.fromisocalendar(2020, 53, 1).isoformat()),
        ("2019-W01", date.fromisocalendar(2019, 1, 1).isoformat()),
        ("May-23", "2023-05-01"),
        ("Q3 2021", "2021-07-01"),
        ("2021Q4", "2021-10-01"),
        ("2022年第2季度", "2022-04-01"),
        ("202111", "2021-11-01"),
        ("2024-02-29", "2024-02-29"),
    ],
)
def test_dates_of_other_countries_and_of_periods(cell, day):
    column, batch = read([cell] * 3, "period")
    assert (column.kind, date_text(batch.numbers["period"][0])) == ("date", day)
    assert read_values([column], {"period": cell}).numbers["period"] == batch.numbers["period"][0]


def days_of(cells, name="x", **options):
    return list(map(date_text, read(cells, name, **options)[1].numbers[name]))


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["2023m9", "2023m10", "2024m2"], ["2023-09-01", "2023-10-01", "2024-02-01"]),
        (["31JAN2024:00:00:00", "01FEB2024:09:30:00"], ["2024-01-31", "2024-02-01"]),
        (["4Q2023", "1Q 2024"], ["2023-10-01", "2024-01-01"]),
    ],
)
def test_dates_as_stata_sas_and_accountants_write_them(cells, days):
    assert [row["when"] for row in fitline.inspect({"when": cells}).first_rows] == days


def test_areas_of_four_digits_are_no_months():
    lots = fitline.inspect({"lot": ["1800m2", "2020m2", "1950m2"]})
    assert [row["lot"] for row in lots.first_rows] == [1800, 2020, 1950]


def test_a_decimal_from_a_database_keeps_its_value():
    rates = {"rate": [Decimal("1.250"), Decimal("950"), Decimal("2.100")]}
    assert [row["rate"] for row in fitline.inspect(rates).first_rows] == [1.25, 950, 2.1]


def test_short_dates_are_read_in_the_only_plausible_order():
    assert days_of(["99.07.01", "98.12.24"]) == ["1999-07-01", "1998-12-24"]
    assert days_of(["01.03.24", "09.03.24", "20.04.24"])[0] == "2024-03-01"
    assert days_of(["01.01.19", "01.02.19", "01.07.24"])[2] == "2024-07-01"
    assert days_of(["07.25.2024", "07.05.2024"]) == ["2024-07-25", "2024-07-05"]


@pytest.mark.parametrize("last", ["01", "24"])
def test_short_dates_that_are_plausible_both_ways_are_asked_about(last):
    cells = ["25.07.01", "25.03.01", f"24.05.{last}"]
    with pytest.raises(FitlineError, match=r"year first or last.*date_order='ymd'"):
        read(cells)
    assert days_of(cells, date_order="dmy")[0] == "2001-07-25"
    column, batch = read(cells, date_order="ymd")
    assert date_text(batch.numbers["x"][0]) == "2025-07-01"
    new = read_table({"x": ["24.07.24", "25.07.24", "23.07.24"]}, columns=[column])
    assert date_text(new.sample.numbers["x"][1]) == "2025-07-24"


def test_dates_in_both_orders_are_refused_for_that():
    with pytest.raises(FitlineError, match=r"day first \(13-11-2024\).*month first \(11/25/2024"):
        read(["11/3/2024", "11/25/2024", "11/26/2024", "13-11-2024"])


def test_minguo_digits_are_dates_only_under_a_dates_name():
    assert days_of([1070901, 991231, 1080228], "交易年月日")[:2] == ["2018-09-01", "2010-12-31"]
    assert read([1070901, 1080228], "總價")[0].kind == "number"


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["46.5/27.5/7.8", "60", "81/50/9"], [[46.5, 60, 81], [27.5, NAN, 50], [7.8, NAN, 9]]),
        (["8階建 / 3階", "5階建 / 5階", "14階建 / 2階"], [[8, 5, 14], [3, 5, 2]]),
        (["4/9, Панельный", "-1/8, Кирпичный", "2/2, Панельный"], [[4, -1, 2], [9, 8, 2]]),
        (["4x20m", "5 x 18m", "6x25m"], [[4, 5, 6], [20, 18, 25]]),
        (["3 ch. | 1 200 m²", "2 ch. | 640 m²", "4 ch. | 900 m²"], [[3, 2, 4], [1200, 640, 900]]),
    ],
)
def test_no_number_of_a_cell_is_lost(cells, numbers):
    np.testing.assert_array_equal(list(read(cells)[1].numbers.values()), numbers)


def test_the_terms_after_a_price_get_a_column():
    batch = read(["9141000 руб., Свободная продажа", "8880000 руб. (торг)", "750000 руб."])[1]
    assert batch.numbers["x"].tolist() == [9141000, 8880000, 750000]
    assert batch.levels["x_terms"].labels == ["Свободная продажа", "торг"]


@pytest.mark.parametrize(
    ("cell", "terms"),
    [("${} or best offer", "or best offer"), ("{} euros frais inclus", "frais inclus")],
)
def test_terms_need_no_comma(cell, terms):
    cells = [cell.format(price) for price in (349000, 215000, 187000)]
    batch = read([*cells, cell.removesuffix(terms).format(99000)])[1]
    assert batch.numbers["x"].tolist() == [349000, 215000, 187000, 99000]
    assert batch.levels["x_terms"].labels == [terms]


@pytest.mark.parametrize("words", ["a month", "each week", "al mes", "pcm", "per square foot"])
def test_a_rate_among_prices_is_not_taken_for_one(words):
    prices = [f"${price},000" for price in range(200, 230)]
    assert np.isnan(read([*prices, f"$900 {words}"])[1].numbers["x"][-1])


def test_a_number_with_a_power_of_ten_has_no_thousands():
    assert read(["1,946E+03", "7,378E-01"])[1].numbers["x"].tolist() == [1946, 0.7378]


@pytest.mark.parametrize("cells", [[" $1,200.00 ", " $-   ", "$5"], ["1.200,00 €", "-  €", "5 €"]])
def test_an_accountants_dash_is_zero(cells):
    assert read(cells)[1].numbers["x"].tolist() == [1200, 0, 5]


@pytest.mark.parametrize("cell", ["{}-{} m2", "Floor {}, {} m2", "T{} {} m²"])
def test_a_number_with_no_unit_is_kept_beside_one_that_has(cell):
    numbers = read(list(map(cell.format, [3, 4, 12], [100, 160, 135])))[1].numbers
    assert (numbers["x_1"].tolist(), numbers["x_m²"].tolist()) == ([3, 4, 12], [100, 160, 135])


def test_the_square_of_any_length_is_an_area():
    batch = read(["900 sqft", "90 sqft", "100 sqyrd", "10Sq. Yards", "1 square metre"])[1]
    np.testing.assert_allclose(batch.numbers["x"], [900, 90, 900, 90, 10.7639104])


def test_a_word_before_a_year_is_no_month():
    assert read(["Golf 2019", "Polo 2020", "Golf 2019"])[0].kind == "category"


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("sqft_living", "100 m²", 1076.391),
        ("面积（平方米）", "1000 sq ft", 92.903),
        ("area", "90㎡", 90),
    ],
)
def test_an_area_goes_into_the_unit_of_its_heading(name, cell, value):
    read_ = read_values([Column(name, "number")], {name: cell})
    assert read_.numbers[name] == pytest.approx(value, abs=1e-3)


def test_square_feet_among_bare_numbers_are_not_taken_at_face_value():
    _column, batch = read([str(n) for n in range(60, 90)] + ["900 sqft"], "area")
    assert np.flatnonzero(batch.unreadable["area"]).tolist() == [30]


def test_a_coordinate_of_zero_is_a_gap_unless_the_map_reaches_it():
    column, batch = read([31.21, 0.0, 31.28, 30.9], "小区纬度")
    np.testing.assert_array_equal(batch.numbers["小区纬度"], [31.21, NAN, 31.28, 30.9])
    assert np.isnan(read_values([column], {"小区纬度": 0}).numbers["小区纬度"]).all()
    assert read([-0.12, 0.0, 0.03, -0.31], "longitude")[1].numbers["longitude"][1] == 0


def test_a_lone_surrogate_is_spelled_out():
    column, batch = read(["a\udc80", "b"] * 3)
    typed = read_values([column], {"x": "a\udc80"})
    assert batch.levels["x"].labels[0] == typed.levels["x"].labels[0] == "a\\udc80"
    assert list(read_table({"n\udc80": [1, 2]}).columns) == ["n\\udc80"]


def test_bars_separate_cells_with_decimal_commas(tmp_path):
    (tmp_path / "bars.txt").write_text("a|b|c\n1|361000,50|7\n2|483000,00|8\n")
    assert read_table(tmp_path / "bars.txt").sample.numbers["b"].tolist() == [361000.5, 483000]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["25.000TL", "700TL", "94.760TL"], [25000, 700, 94760]),
        (["$ 250.000", "$ 98.500", "$ 410.000"], [250000, 98500, 410000]),
        (["R$ 1.500", "R$ 950"], [1500, 950]),
        (["CHF 1'250'000.–", "CHF 980.-"], [1250000, 980]),
        (["Rs 12,500", "Rs 950"], [12500, 950]),
        (["$3.459", "$3.219", "$2.999"], [3.459, 3.219, 2.999]),
    ],
)
def test_prices_are_not_written_to_three_decimals(cells, values):
    floors = [f"{floor}. Kat" for floor in range(1, len(cells) + 1)]
    assert read_table({"floor": floors, "x": cells}).sample.numbers["x"].tolist() == values


def test_points_that_may_group_thousands_are_asked_about():
    with pytest.raises(FitlineError, match=r"1\.250.*decimal"):
        read(["950", "1.250", "2.375"])
    assert read(["950", "1.250"], decimal=",")[1].numbers["x"].tolist() == [950, 1250]
    assert read(["950.000", "1.250"])[1].numbers["x"].tolist() == [950, 1.25]
    assert read(["950", "1.125"])[1].numbers["x"].tolist() == [950, 1.125]


def test_a_bound_is_no_value_however_many_cells_have_it():
    column, batch = read(["< 10%"] * 20 + [f"{share}.5%" for share in range(11, 71, 2)])
    assert column.prefix == "" and np.isnan(batch.numbers["x"]).sum() == 20
    assert read(["< 10%"] * 5 + ["11.2%", "10.4%"])[0].kind == "category"


def test_more_months_and_numbered_weeks():
    cells = ["14 maj 2019", "3 Ağustos 2021", "9 października 2020 r.", "5 мая 2022 г."]
    assert days_of(cells) == ["2019-05-14", "2021-08-03", "2020-10-09", "2022-05-05"]
    mondays = [date.fromisocalendar(2020, week, 1).isoformat() for week in (1, 12, 53)]
    assert days_of([202001, 202012, 202053], "week") == mondays
    assert days_of(["KW 1 2020", "2020 W12", "2020年第53周"]) == mondays


def test_a_saved_column_reads_prices_by_its_own_mark():
    old = Column("x", "number", unit="TL")
    table = read_table({"x": ["25.000TL", "700TL", "12.500TL", "3.000TL"]}, columns=[old])
    assert table.sample.numbers["x"].tolist() == [25, 700, 12.5, 3]


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_over_a_year_of_months_shows_the_order(spelling):
    months = [date(2022 + n // 12, n % 12 + 1, 1) for n in range(15)]
    assert days_of([month.strftime(spelling) for month in months]) == list(map(str, months))
    with pytest.raises(FitlineError, match="date_order"):
        days_of([month.strftime(spelling) for month in months[:12]])
