"""Files saved in many ways give the clean file's table, or a message that names the cause."""

import csv
import gzip
import io
import pickle
import subprocess
import sys
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import contents, kinds_of_note, read_table

import fitline
from fitline.errors import FitlineError
from fitline.io.batch import Batch, date_text
from fitline.io.sources import files as sources
from fitline.io.sources import records

CLEAN = "town,area,price\nOld,80.5,1200\nNew,61.25,950\nOld,120,2100\nBay,45.5,700\nNew,99,1500\n"
WANTED = {
    "town": ["Old", "New", "Old", "Bay", "New"],
    "area": [80.5, 61.25, 120, 45.5, 99],
    "price": [1200, 950, 2100, 700, 1500],
}
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="sales.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """A few thousand rows then stream as millions do."""
    monkeypatch.setattr(records, "BLOCK", 1000)
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 100)


SAME = {
    "plain": (CLEAN, {}),
    "bom": (CLEAN.encode("utf-8-sig"), {}),
    "utf-16 with tabs": (CLEAN.replace(",", "\t").encode("utf-16"), {}),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), {}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "no last line end": (CLEAN.strip(), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "hint for Excel": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "padded": (CLEAN.replace(",", " , "), {}),
    "quoted": ('"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"', {}),
    "title": ("Sales, spring\n\n" + CLEAN, {"title": 1}),
    "comments": ("# Exported: today\n# By: a, b, c\n" + CLEAN, {"title": 2}),
    "two-row header": (",Values,\n" + CLEAN, {"title": 1}),
    "wider title": ("By:,Ann,For:,Bo,Status:,final\n\n" + CLEAN, {"title": 1}),
    "wider title with no gap": ("By:,Ann,For:,Bo,Status:,final\n" + CLEAN, {"title": 1}),
    "a small table above": ("kind,count,sum\nall,5,6450\n\n" + CLEAN, {"title": 2}),
    "summary above": ("Sales,5,6450\n\n" + CLEAN, {"title": 1}),
    "merged header": (f"town,Home,\n,area,price\n{BODY}", {"title": 1}),
    "units row": (f"{HEADER}\n,m²,€\n{BODY}", {"units_row": 1}),
    "empty rows": (CLEAN.replace("Bay", "\n  \nBay") + ",,\n", {"empty_rows": 3}),
    "totals": (CLEAN + "Total,406.25,6450\n", {"totals": 1}),
    "Chinese totals": (CLEAN + "合计,,6450\n", {"totals": 1}),
    "unlabelled totals": (CLEAN + ",406.25,6450\n", {"totals": 1}),
    "totals and means": (CLEAN + "Total,406.25,6450\nAverage,81.3,1290\n", {"totals": 2}),
    "footnote": (CLEAN + "Source: the land registry\n", {"footer": 1}),
    "a second table": (
        CLEAN + "\n# By day\nday,visits,sales\nMon,1,2\n",
        {"empty_rows": 1, "other_table": 3},
    ),
    "joined exports": (CLEAN.replace("Bay", HEADER + "\nBay"), {"header_again": 1}),
}


@pytest.mark.parametrize("way", SAME)
def test_a_file_saved_another_way_is_the_same_table(saved, way):
    content, notes = SAME[way]
    table = read_table(saved(content))
    assert contents(table) == WANTED
    assert kinds_of_note(table) == notes
    assert len([note.describe() for note in table.notes]) == len(notes)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("区域,总价\n浦东,500\n徐汇,735\n", "gbk"),
        ("quartier,prix\nSèvres,130\nCité,280\n", "cp1252"),
        ("quartier,prix\nOpera,130\nSèvres près de la Cité,280", "cp1252"),
        ("지역,가격\n서울특별시,500\n부산광역시,735\n", "cp949"),
        ("所在地,価格\n東京都の中央区,500\n大阪府ひがし,735\n", "cp932"),
        ("鄉鎮市區,總價\n中山區公寓,500\n文山區華廈,735\n", "big5"),
        ("район,цена\nАрбат,500\nХамовники,735\n", "cp1251"),
        ("dzielnica,cena\nŚródmieście,500\nŻoliborz,735\nBiałołęka,300\n", "cp1250"),
        ("m²,price €\nsmall,130\nlarge,280\n", "utf-8"),  # also valid cp1252
    ],
)
def test_encodings(saved, text, encoding):
    (name, _), *rows = csv.reader(io.StringIO(text))
    assert contents(read_table(saved(text.encode(encoding))))[name] == [row[0] for row in rows]


@pytest.mark.parametrize("names", ["面积,价格", "广告费,销量", "x,房价"])
def test_a_short_header_over_many_numbers_shows_its_encoding(saved, names):
    path = saved((names + "\n" + "12.5,33\n14,7\n" * 300).encode("gbk"))
    assert list(read_table(path).columns) == names.split(",")


def test_words_far_below_the_header_show_the_encoding(saved):
    path = saved(("town,price\n" + "Old,1250\n" * 40_000 + "Хамовники,735\n").encode("cp1251"))
    assert contents(read_table(path))["town"][-1] == "Хамовники"


@pytest.mark.parametrize(("fee", "encoding"), [("£568", "cp1252"), ("568万", "gbk")])
def test_an_encoding_that_cannot_be_told_is_asked_for(saved, fee, encoding):
    path = saved(("area,fee\n" + f"177,{fee}\n" * 50).encode(encoding))
    with pytest.raises(FitlineError, match=r"cannot be told.*encoding="):
        read_table(path)
    assert contents(read_table(path, encoding=encoding))["fee"] == [568] * 50


def test_an_encoding_can_be_named(saved):
    path = saved("район,цена\nАрбат,5\n".encode("cp1251"))
    assert contents(read_table(path, encoding="cp1251"))["район"] == ["Арбат"]
    with pytest.raises(FitlineError, match=r"not utf-8 text.*encoding="):
        read_table(path, encoding="utf-8")
    with pytest.raises(FitlineError, match="'klingon' is not an encoding"):
        read_table(path, encoding="klingon")


def test_no_header(saved):
    table = read_table(saved(BODY))
    assert list(contents(table)[table.column("column 3").name]) == WANTED["price"]
    assert kinds_of_note(table) == {"no_header": 1}
    assert list(read_table(saved(BODY), header=True).columns) == ["Old", "80.5", "1200"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (" a ,a,,a_2\n1,2,3,4\n", ["a", "a_3", "column3", "a_2"]),
        ("shop,2019,2020\nA,5,6\nB,7,9\n", ["shop", "2019", "2020"]),
        ("2021 sales,1st visit,y\n1,2,3\n4,5,7\n", ["2021 sales", "1st visit", "y"]),
        ("# of rooms,price\n1,2\n3,5\n", ["# of rooms", "price"]),
        ("#,area,price\n1,2,3\n2,5,9\n", ["#", "area", "price"]),
        ("# x y\n1.0e+00 2.0e+00\n3.0e+00 5.0e+00\n", ["x", "y"]),  # as NumPy writes it
        ("<b>x</b>,y,\n1,2\n3,5\n", ["<b>x</b>", "y"]),
        ("area\n89,5\n70\n", ["area"]),
        ("0,1,2\n1.5,2.5,3.5\n", ["0", "1", "2"]),
        ('"x","y"\n"1",5,6\n"2",7,9\n"3",1,1\n', ["column1", "x", "y"]),  # as R writes it
        ("name,price\nA,面议\nB,300\nC,250\n", ["name", "price"]),
        ("name,price\nA,-\nB,300\nC,250\n", ["name", "price"]),
        ("area\n89 500\n170 000\n", ["area"]),
        ("a b\n120 450\n170 300\n", ["a", "b"]),
        ("y  x\n.11019  -6.860120914\n 2.5  3\n", ["y", "x"]),
    ],
)
def test_headers(saved, text, names):
    table = read_table(saved(text))
    assert list(table.columns) == names
    assert table.count_rows() == text.count("\n") - 1


def test_headers_of_two_rows(saved):
    grouped = read_table(saved("Search,,Social,\ncost,n,cost,m\n1,2,3,4\n5,6,7,9\n"))
    assert list(grouped.columns) == ["Search cost", "n", "Social cost", "m"]
    path = saved("區域,面積,總價\n" + CLEAN)
    assert contents(read_table(path))["面積"] == WANTED["area"]
    assert list(read_table(path).columns) == ["區域", "面積", "總價"]
    assert contents(read_table(path, target="price")) == WANTED


def test_numbers_with_single_spaces_and_no_header_are_columns(saved):
    assert contents(read_table(saved("2601 4 368\n1972 3 304\n")))["column3"] == [368, 304]


def test_the_header_row_can_be_named(saved):
    path = saved("a;b;c\n1;2;3\n\n" + CLEAN)
    assert contents(read_table(path, header_row=4)) == WANTED
    for row in (0, 3, 40):
        with pytest.raises(FitlineError, match=f"no header in row {row}"):
            read_table(path, header_row=row)


def test_a_missing_column_names_the_encoding(saved):
    with pytest.raises(FitlineError, match=r"no column 'цена'.*read as cp1252.*encoding="):
        read_table(saved("район,цена\nа,5\n".encode("cp1251")), encoding="cp1252").column("цена")


def test_a_level_called_average_or_total_is_data(saved):
    assert read_table(saved(CLEAN + "Average,70,1000\n")).count_rows() == 6
    assert read_table(saved(CLEAN.replace("New", "Total"))).count_rows() == 5


def test_broken_rows_keep_their_place_and_lose_their_cells(saved):
    table = read_table(saved(CLEAN.replace("New,61.25", "New, east,61.25") + "Old,8"))
    assert contents(table)["area"] == [80.5, None, 120, 45.5, 99, None]
    assert {n.kind: n.rows for n in table.notes} == {"extra_fields": (2,), "cut_off": (6,)}
    assert next(table.batches([], raw=True)).raw["town"].to_list()[-1] == "Old"


def test_quotes(saved):
    text = 'item,n\n5" pipe,1\n"two\nlines, too",2\n7" pipe,3\n'
    assert contents(read_table(saved(text)))["item"] == ['5" pipe', "two lines, too", '7" pipe']
    with pytest.raises(FitlineError, match="never closed"):
        read_table(saved(CLEAN.replace("Bay", '"Bay')))
    assert contents(read_table(saved('a,b\n"1","25"\n"2","36"\n"3","4')))["b"] == [25, 36, None]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    notes=st.lists(st.text('ab ,;"\n南', max_size=6), min_size=30, max_size=60),
    floats=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9),
    block=st.integers(40, 400),
    encoding=st.sampled_from(["utf-8", "gb18030", "utf-16"]),
)
def test_wherever_the_bytes_are_cut_the_cells_are_exact(
    tmp_path_factory, notes, floats, block, encoding
):
    values = [floats[n % len(floats)] for n in range(len(notes))]
    path = tmp_path_factory.mktemp("cut") / "rows.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows([("x", "note"), *zip(values, notes, strict=True)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "BLOCK", block)
        patch.setattr("fitline.io.sampling.SAMPLE_ROWS", 5)
        table = read_table(path, encoding=encoding)
        assert Batch.joined(list(table.batches(["x"]))).numbers["x"].tolist() == values
        raw = pl.concat(batch.raw for batch in table.batches([], raw=True))
    assert raw["note"].fill_null("").to_list() == notes


def test_late_cells_are_read_or_reported(saved, small_blocks):
    rows = [f"{n % 7},{n},z{n % 3}" for n in range(3000)]
    rows[2000:2005] = ["2.5,1,z0", "oops,2,z0", '"1,200",3,z0', "1,4,z0,extra", '1,5,6" z']
    table = read_table(saved("x,y,zone\n" + "\n".join(rows) + "\nTotal,4488505,\n"))
    done = []
    batches = list(table.batches(["x"], progress=done.append))
    assert not table.complete
    assert [b.start for b in batches] == [0, *np.cumsum([b.size for b in batches])[:-1]]
    whole = Batch.joined(batches)
    np.testing.assert_array_equal(whole.numbers["x"][2000:2005], [2.5, np.nan, 1200, np.nan, 1])
    assert np.flatnonzero(whole.unreadable["x"]).tolist() == [2001]
    assert {n.kind: n.rows for n in table.notes} == {"extra_fields": (2004,), "totals": ()}
    assert table.count_rows() == 3000
    assert done == sorted(done) and done[-1] == 1


def test_levels_keep_their_keys_from_batch_to_batch(saved, small_blocks, monkeypatch):
    monkeypatch.setattr("fitline.io.cells.distinct.MAX_SPELLINGS", 20)
    towns = [["TOWN", "town", "Town "][min(n % 20, 2)] + chr(97 + n // 120) for n in range(3000)]
    table = read_table(saved("n,town\n" + "".join(f"7,{town}\n" for town in towns)))
    found = [batch.levels["town"] for batch in table.batches(["town"])]
    keys = [levels.keys[code] for levels in found for code in levels.codes]
    assert keys == ["town" + town[-1] for town in towns]


def test_thousands_of_levels_stay_apart(monkeypatch):
    monkeypatch.setattr("fitline.io.passes.BATCH_ROWS", 5000)
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 100)
    shops = [
        f"shop{n}" if n % 50 else None for n in np.random.default_rng(0).integers(9000, size=30_000)
    ]
    assert contents(read_table({"shop": shops}))["shop"] == shops


def test_what_the_first_rows_leave_open_is_settled_further_down(saved, small_blocks):
    rows = ["01/02/2024;NA;7"] * 900 + ["02/25/2024;3;1,5"]
    table = read_table(saved("day;late;n\n" + "\n".join(rows)))
    read = contents(table)
    assert date_text(read["day"][0]) == "2024-01-02"
    assert (read["late"][-1], read["n"][-1]) == (3, 1.5)


def test_a_sorted_file_shows_its_order_of_dates_only_after_the_first_rows(saved, small_blocks):
    rows = [f"{day:02}/03/2024,{n},{2 * day + n % 2}" for day in range(1, 29) for n in range(60)]
    model = fitline.fit("y ~ sold", saved("sold,n,y\n" + "\n".join(rows)))
    assert model.coef[0] == pytest.approx(2 * 365.2425)


def test_numbers_too_rare_for_the_sample_are_still_numbers(saved, small_blocks):
    rows = [f"{n},,{n % 7}" for n in range(20_000)] + [f"0,{x},{3 * x + 1}" for x in (1, 2, 5)]
    model = fitline.fit("y ~ rare", saved("n,rare,y\n" + "\n".join(rows)), missing="drop")
    assert (model.intercept, *model.coef) == pytest.approx((1, 3))


def test_a_file_that_changes_between_passes_is_refused(saved):
    table = read_table(saved(CLEAN))
    saved(CLEAN + "Old,1,2\n")
    with pytest.raises(FitlineError, match="changed while"):
        list(table.batches(["area"]))


def test_several_files_each_in_its_own_style(saved, tmp_path):
    saved("x,y\n1.125,2\n3.5,4\n", "a.csv")
    saved("Y;X;more\n6;5,125;p\n8;7,5;q\n", "b.csv")
    table = read_table(tmp_path / "*.csv")
    assert contents(table) == {"x": [1.125, 3.5, 5.125, 7.5], "y": [2, 4, 6, 8]}
    assert table.complete and table.sample.size == 4
    assert table.notes[0].names == ("more",)
    parts = pickle.loads(pickle.dumps(table.split()))
    assert [contents(part)["x"] for part in parts] == [[1.125, 3.5], [5.125, 7.5]]
    with pytest.raises(FitlineError, match=r"c\.csv has no column 'y'"):
        read_table([tmp_path / "a.csv", saved("x,z\n1,2\n", "c.csv")]).column("y")


def test_parquet_in_parts(tmp_path, monkeypatch, small_blocks):
    monkeypatch.setattr("fitline.io.sources.parquet.PARQUET_CELLS", 1000)
    monkeypatch.setattr(sources, "PART_ROWS", 2000)
    frame = pl.DataFrame({"^x$": np.arange(5000) / 4, "day": [date(2024, 2, 29)] * 5000})
    frame.write_parquet(tmp_path / "rows[1].parquet", row_group_size=700)
    table = read_table(tmp_path / "rows[1].parquet")
    parts = [contents(part) for part in table.split()]
    assert (len(parts), table.count_rows()) == (3, 5000)
    assert [x for part in parts for x in part["x$"]] == contents(table)["x$"]
    assert contents(table)["x$"] == [n / 4 for n in range(5000)]
    assert date_text(parts[2]["day"][0]) == "2024-02-29"


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: pl.LazyFrame(columns),
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        lambda columns: pd.DataFrame(columns).astype(object),
        lambda columns: pd.DataFrame(columns).astype(str),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns).astype({"town": "category", "area": "float32"}),
    ],
)
def test_tables_in_memory(make):
    assert contents(read_table(make(WANTED | {"area": [*map(float, WANTED["area"])]}))) == WANTED


def test_gaps_and_dates_in_pandas():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None], "Int64"),
            "kind": pd.Categorical([None, "b"]),
            "day": pd.to_datetime(["2024-01-31", None], utc=True),
            "lift": [True, False],
        }
    )
    read = contents(read_table(frame))
    assert (read["n"], read["kind"], read["lift"]) == ([1, None], [None, "b"], [1, 0])
    assert (date_text(read["day"][0]), read["day"][1]) == ("2024-01-31", None)


def test_pandas_needs_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import pandas, fitline;"
        f"print(fitline.inspect(pandas.DataFrame({WANTED})).columns['town'].levels)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"3"


def test_a_numeric_frame_is_not_copied():
    x = np.random.default_rng(0).normal(size=60_000)
    (batch,) = read_table({"x": x}).batches(["x"])
    assert np.shares_memory(batch.numbers["x"], x)


def test_npz(tmp_path):
    np.savez(tmp_path / "a.npz", x=[[1.5, 2], [3, 4]], y=[[5], [6]])
    assert contents(read_table(tmp_path / "a.npz")) == {"x1": [1.5, 3], "x2": [2, 4], "y": [5, 6]}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place + 1, 1, row)
    return path


def test_sheets_with_one_header_are_read_together(tmp_path):
    path = workbook(
        tmp_path / "book.xlsx",
        notes=[["About"], ["Two districts"]],
        east=[["Spring"], ["x", "day"], [1 / 3, date(2024, 1, 31)], [1e-12, date(2024, 2, 1)]],
        west=[["Day", "X"], [date(2024, 3, 1), 1.234]],
    )
    table = read_table(path)
    read = contents(table)
    assert read["x"] == [1 / 3, 1e-12, 1.234]
    assert list(map(date_text, read["day"])) == ["2024-01-31", "2024-02-01", "2024-03-01"]
    assert kinds_of_note(table) == {"title": 1, "sheets": 2, "other_sheets": 1}
    assert contents(read_table(path, sheet="West"))["X"] == [1.234]
    with pytest.raises(FitlineError, match=r"no sheet 'wets'.*'west'"):
        read_table(path, sheet="wets")


def test_a_stored_number_is_told_from_text_that_looks_like_it(tmp_path):
    rows = [["area", "price", "rate"], ["80,5", "281.000", 1.234], ["61,25", "1.234", 2.5]]
    read = contents(read_table(workbook(tmp_path / "book.xlsx", one=rows)))
    assert read == {"area": [80.5, 61.25], "price": [281000, 1234], "rate": [1.234, 2.5]}


def test_xls():
    table = read_table(Path(__file__).with_name("data") / "two_sheets.xls")
    read = contents(table)
    assert (read["总价"], read["面积"]) == ([350, 12000, 420], [89.5, 1.234, None])
    assert date_text(read["日期"][2]) == "2024-03-01"
    assert table.columns["总价"].unit == "万"


def test_a_workbook_past_the_limits_is_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "corners.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 2)
    with pytest.raises(FitlineError, match="past the limits"):
        read_table(tmp_path / "corners.xlsx")
    with pytest.raises(FitlineError, match="past the limits"):  # one long text, stored once
        read_table(workbook(tmp_path / "shared.xlsx", one=[["x" * 30_000] * 100] * 150))
    monkeypatch.setattr("fitline.io.sources.xlsx.MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 20_000)
    with pytest.raises(FitlineError, match="past the limits"):
        read_table(tmp_path / "packed.xlsx")


REFUSED = {
    "more fields than its header": "a,b\n1,2,5\n3,4,5\n",
    "one cell, such as '80，300'": "面积，价格\n80，300\n90，350\n",
    "is empty": b"\n\n",
    "no data rows": HEADER,
    "not a table": np.random.default_rng(0).bytes(5000),
    "not a table that": b"\0" * 5000,
    "Save it as CSV": '[{"x": 1}]',
    "not a workbook": b"PK\x03\x04broken",
    "workbook that can be opened": b"\xd0\xcf\x11\xe0broken",
    "Cannot read": b"PAR1broken",
    "damaged or incomplete gzip": gzip.compress(CLEAN.encode())[:-9],
    "longer than the limit of 4 MB": "1," * 3_000_000,
    "the limit is 20,000": "a," * 30_000 + "\n1\n",
    "far shorter than its header": "a," * 5000 + "\n" + ("1," * 5000 + "\n") * 200 + "1\n" * 9000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(saved, message):
    with pytest.raises(FitlineError, match=message):
        read_table(saved(REFUSED[message]))


def test_an_empty_target_is_called_empty(saved):
    with pytest.raises(FitlineError, match=r"'y' of .* has no values"):
        fitline.fit(saved("x,y\n1,\n2,\n4,\n"), "y")


def test_wrong_names_get_the_nearest(saved, tmp_path):
    table = read_table(saved(CLEAN))
    assert table.column(" PRICE").name == "price"
    with pytest.raises(FitlineError, match=r"no column 'prise'.*'price'"):
        table.column("prise")
    with pytest.raises(FitlineError, match=r"no file.*'sales\.csv'"):
        read_table(tmp_path / "sale.csv")


def test_spaced_columns_may_hold_a_word(homes, tmp_path):
    rows = homes[["area", "district", "age", "price"]].round(2)
    (tmp_path / "printed.txt").write_text(rows.to_string(index=False))
    ours, clean = (fitline.fit(data, "price") for data in (tmp_path / "printed.txt", rows))
    assert ours.to_dict()["coefficients"] == pytest.approx(clean.to_dict()["coefficients"])
