"""For each job, the page, the API, the command that Save offers and the library agree."""

import io
import shlex
import subprocess
from dataclasses import replace

import numpy as np
import openpyxl
import polars as pl
import pytest
from serving import Tab, client_of, program

import fitline
from fitline.model.saving import to_bytes

EXAMPLES = fitline.examples_folder()
SALES = pl.read_csv(EXAMPLES / "sales_simulated.csv")[::2]
WEEKS = pl.read_csv(EXAMPLES / "weekly_simulated.csv")
CHANNELS = ["tv", "search", "print"]


@pytest.fixture(scope="module")
def client():
    with client_of() as opened:
        yield opened


def commanded(tab, cli, folder):
    """The model that the command on the Save step makes."""
    words = shlex.split(Tab(tab.client, tab.address).go("save").find("#command").get_text())
    done = cli(*words[1:], cwd=folder)
    assert done.returncode == 0, done.stderr
    return fitline.load(folder / words[-1])


def frame_of(answer, **options):
    return pl.read_csv(answer.content, **options)


def stripped(table):
    return [[cell.strip() for cell in row] for row in table]


def european(path):
    rows = SALES[:80].select("date", "district", "area", "rooms", "price")
    rows = rows.with_columns(
        pl.col("date").str.to_date().dt.strftime("%d.%m.%Y"), pl.col("area") + 0.5
    )
    text = rows.rename({"area": "Fläche, m²"}).write_csv(separator=";", decimal_comma=True)
    path.write_bytes(f"Verkäufe\n\n{text}".encode("cp1252"))


def chinese(path):
    rows = SALES[:80].select("area", "rooms", "district", "price").rows()
    lines = [f"{a}平米,{r},{d},{p / 1e4:g}万,{p / a:.0f}元/平米" for a, r, d, p in rows]
    path.write_bytes("\n".join(["面积,户型,区域,总价,单价", *lines]).encode("gbk"))


def signed(path):
    SALES[:80].select("area", pl.col("rooms").alias("beds=rooms"), "price").write_csv(path)


AWKWARD = {
    "signs.csv": (
        signed,
        {"types:beds=rooms": "category"},
        {"types": {"beds=rooms": "category"}},
        {"area": "90", "beds=rooms": "3"},
    ),
    "-my $(sales).csv": (
        european,
        {"header_row": "3", "use:Fläche, m²": None, "where": "district != 'Old Town'"},
        {
            "header_row": 3,
            "features": ["date", "district", "rooms"],
            "where": "district != 'Old Town'",
        },
        {"rooms": "3", "date": "15.02.2023"},
    ),
    "链家 成交.csv": (
        chinese,
        {"types:户型": "category", "encoding": "gb18030"},
        {"types": {"户型": "category"}},
        {"面积": "89.5平米", "户型": "3"},
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_file_gives_one_model_and_one_figure(client, cli, tmp_path, name):
    write, changes, options, home = AWKWARD[name]
    write(path := tmp_path / name)
    tab = Tab(client).drop("#file", path.read_bytes(), name).fit(changes)
    library = fitline.fit(path, tab.text("#in-use strong"), **options)
    expected = fitline.value(library, home).value
    assert tab.go("value").value(**home) == pytest.approx(expected, abs=0.005, rel=1e-5)
    row = dict.fromkeys(library.features) | home
    assert client.post("/api/predict", json=row).json()["prediction"] == pytest.approx(expected)
    assert commanded(tab, cli, tmp_path).predict(row)[0] == pytest.approx(expected)


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    """With two gifts, and a column of assessed values."""
    noise = np.random.default_rng(0).lognormal(0, 0.1, SALES.height)
    gift = pl.int_range(pl.len()).is_in([10, 20])
    rows = SALES.with_columns(
        assessed=(pl.col("price") * noise / 2).round(),
        price=pl.when(gift).then(1).otherwise("price"),
    )
    rows.write_csv(path := tmp_path_factory.mktemp("web") / "sales.csv")
    return path


@pytest.fixture(scope="module")
def automatic(sales):
    return fitline.fit(sales, "price", auto=True, exclude="assessed")


@pytest.fixture(scope="module")
def fitted(client, sales):
    return Tab(client).drop("#file", sales.read_bytes()).fit({"use:assessed": None}, "auto").address


@pytest.fixture
def tab(client, fitted):
    return Tab(client, fitted)


HOME = {"area": "140", "district": "Old Town", "garage": "yes"}


def test_one_home_has_one_figure_by_every_route(tab, automatic, cli, sales):
    expected = fitline.value(automatic, HOME, sales).value
    row = dict.fromkeys(automatic.features) | HOME
    found = [tab.go("value").value(**HOME)]
    tab.drop("#homes", pl.DataFrame([HOME]).write_csv())
    found += frame_of(tab.download("#many a"))["prediction"].to_list()
    found += [tab.client.post("/api/predict", json=row).json()["prediction"]]
    found += [tab.client.post("/api/predict", json=[row]).json()[0]["prediction"]]
    found += [fitline.value(commanded(tab, cli, sales.parent), HOME).value]
    saved = tab.go("save").download("#model-file").content
    found += [tab.go("data").drop("#model", saved, "model.json").value(**HOME)]
    assert found == pytest.approx([expected] * 6, abs=0.5)


def test_comparables_are_chosen_rejected_and_adjusted_as_in_the_library(tab, automatic, sales):
    tab.go("value").value(**HOME)
    first = fitline.value(automatic, HOME, sales).comparables[0].row
    assert f'"reject": {first}' in tab.find(f"#reject-{first}")["data-add"]
    tab.submit("#home", {"reject": first, "choose": "3", "rate:area": "1500", "comparables": 4})
    options = {"reject": [first], "choose": [3], "rates": {"area": 1500}, "comparables": 4}
    expected = fitline.value(automatic, HOME, sales, **options)
    rows = {row[0]: row[2:] for row in tab.table("#comparables")}
    assert rows["Data row"] == [str(sale.row) for sale in expected.comparables]
    assert rows["Adjusted price"] == [f"{s.adjusted_price:,.0f}" for s in expected.comparables]
    assert f"{expected.indicated_value:,.0f}" in tab.post("#home", button="#printable").text
    tab.submit("#home", {"reject": "three"})
    assert "“Data rows to reject”" in tab.text("#reject-problem")
    tab.submit("#home", {"reject": "", "choose": "", "rate:area": ""})


def test_own_lines_and_limits_are_the_library_s_and_the_grid_is_a_workbook(tab, automatic, sales):
    tab.go("value").value(**HOME)
    tab.submit("#home", {"line:1": "assessed", "worth:1": "0.1", "max_months": "6"})
    tab.submit("#home", {"x:assessed": "250000", "line:2": "garage:yes", "worth:2": "9000"})
    options = {"rates": {"assessed": 0.1, "garage:yes": 9000}, "max_months": 6}
    expected = fitline.value(automatic, HOME | {"assessed": 250000}, sales, **options)
    prices = [sale.adjusted_price for sale in expected.comparables]
    rows = {row[0]: row[2:] for row in tab.table("#comparables")}
    assert rows["Adjusted price"] == [f"{price:,.0f}" for price in prices]
    content = tab.post("#home", button="#workbook").content
    cells = openpyxl.load_workbook(io.BytesIO(content), data_only=True).active.values
    row = next(row for row in cells if row[0] == "Adjusted price")
    assert [cell for cell in row[1:] if cell] == pytest.approx(prices, abs=5)
    assert "no level 'maybe'" in tab.submit("#home", {"line:2": "garage:maybe"}).text("#lines")
    assert "'25o'" in tab.submit("#home", {"x:assessed": "25o"}).text("#own1-problem")
    kept = tab.submit("#home", button="#clear").values("#home")
    assert (kept["x:area"], kept["x:assessed"], kept["worth:1"]) == ("", "", "0.1")


def test_a_roll_is_valued_as_of_a_date(tab, automatic, sales):
    roll, options = SALES[:5].drop("price"), {"date": "2024-03-01", "comparables": 3}
    tab.go("value").drop("#homes", roll.write_csv(), "roll.csv", {"date": "2024-03-01", "each": 3})
    assert "As of 2024-03-01." in tab.text("#many")
    found, expected = (
        frame_of(tab.download("#many a")),
        fitline.value_roll(automatic, roll, sales, **options),
    )
    for name in ("value", "lower", "comparable_3_row", "median_adjusted_price"):
        np.testing.assert_allclose(found[name], expected.frame()[name])


def test_the_index_the_screened_sales_and_the_studies_are_the_library_s(tab, automatic, sales):
    index = frame_of(tab.go("market").download("#index a.button"))["index"]
    np.testing.assert_allclose(index, fitline.market_index(automatic, sales).frame()["index"])
    assert tab.client.get(tab.find("#index img")["src"]).content.startswith(b"\x89PNG")
    screened = fitline.screen(sales, model=automatic).rows["row"].to_list()
    assert {11, 21} <= set(screened)
    assert frame_of(tab.download("#screened a"))["row"].to_list() == screened
    tab.submit("#ratios", {"by": "garage", "latest": "on"}, "#ratios button")
    study = fitline.ratio_study(automatic, sales, "garage", latest=True)
    assert tab.table("#study table") == stripped(study.cells())
    tab.submit("#ratios", {"assessed": "assessed", "assessment_level": "0.5", "latest": None})
    tab.open(tab.address)
    study = fitline.ratio_study("assessed", sales, "garage", target="price", assessment_level=0.5)
    assert tab.table("#study table") == stripped(study.cells())
    np.testing.assert_allclose(frame_of(tab.download("#study a"))["cod"], study.columns()["cod"])
    gift = next(row for row in tab.table("#screened table") if row[0] == "11")
    assert {SALES["sale_id"][10], SALES["date"][10]} <= set(gift[:3])


def test_screening_is_overruled_in_a_new_fit(tab, sales):
    tab.go("market").submit("#overrule", {"keep_rows": "11", "drop_rows": "1-2"}).wait()
    rows = frame_of(tab.download("#screened a")).filter(weight=0)["row"].to_list()
    assert {1, 2, 11, 21} & set(rows) == {1, 2, 21}
    assert "--auto --keep-rows 11 --drop-rows 1,2" in tab.go("save").text("#command")


def test_roles_are_shown_and_overruled_as_in_the_library(client, cli, tmp_path):
    SALES[:120].write_csv(path := tmp_path / "sales.csv")
    tab = Tab(client).drop("#file", path.read_bytes()).fit(kind="auto")
    assert "Date of sale date Place latitude, longitude, district Size area" in tab.text("#roles")
    assert tab.go("data").text("#role-size-hint") == "Last fit: area"
    assert "NAME=VALUE" in tab.submit("#choices", {"arms_length": "yes"}).text("#roles")
    roles = {"size": "rooms", "place": "district", "deed": "-", "arms_length": "garage=yes"}
    assert "have changed" in tab.submit("#choices", roles).go("value").text("#news")
    tab.go("data").fit(kind="auto")
    assert "Size rooms Property — Deed — At arm's length garage=yes" in tab.text("#roles")
    assert not tab.text("#news")
    roles |= {"deed": False, "arms_length": {"garage": "yes"}}
    expected = fitline.fit(path, "price", auto=True, **roles).to_dict()["auto"]["roles"]
    assert commanded(tab, cli, tmp_path).to_dict()["auto"]["roles"] == expected


def test_written_tables_open_in_libreoffice_with_their_values_despite_a_typo(
    tab, automatic, tmp_path
):
    soffice, book = program("soffice", "libreoffice"), openpyxl.Workbook()
    cells = [
        ["note", "parcel", "area"],
        ["=1+1", "007", 61.125],
        ["朝南", "012", 140],
        ["typo", "013", "12o"],
    ]
    for row in cells:
        book.active.append(row)
    book.active["A2"].data_type = "s"
    book.save(file := io.BytesIO())
    text = "".join(",".join(map(str, row)) + "\n" for row in cells)
    for name, content in (("book.xlsx", file.getvalue()), ("text.csv", text)):
        tab.go("value").drop("#homes", content, name)
        (tmp_path / name).write_bytes(tab.download("#many a").content)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    # With no import dialog, LibreOffice must be told that text is in UTF-8 (76).
    for words in (["book.xlsx"], ["--infilter=CSV:44,34,76", "text.csv"]):
        command = [soffice, profile, "--headless", "--convert-to", "xlsx", "--outdir", "opened"]
        subprocess.run(command + words, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    rows = [dict.fromkeys(automatic.features) | {"area": area} for area in (61.125, 140)]
    for name in ("book.xlsx", "text.xlsx"):
        columns = openpyxl.load_workbook(tmp_path / "opened" / name).active.iter_cols(
            values_only=True
        )
        sheet = {heading: found for heading, *found in columns}
        assert [note.removeprefix("'") for note in sheet["note"]] == ["=1+1", "朝南", "typo"]
        assert sheet["area"] == [61.125, 140, "12o"]  # the others are still numbers
        assert sheet["prediction"][:2] == pytest.approx(automatic.predict(rows))
        assert ["unreadable:area" in (flags or "") for flags in sheet["flags"]] == [
            False,
            False,
            True,
        ]


def refit(tab, changes):
    tab.submit("#channels", changes, "#channels .primary").wait()


def test_a_plain_plan_is_the_library_s_and_binds_no_other(client):
    tab = Tab(client).example("advertising_simulated.csv").fit().go("plan")
    model = fitline.fit(EXAMPLES / "advertising_simulated.csv", "sales")
    assert "These are a guess" in tab.text("#channels")
    spend = {"wechat": 250, "weibo": 50, "others": 50}
    form = {f"x:{name}": value for name, value in spend.items()} | {"budget": "600"}
    tab.submit("#plan", form | {"most:weibo": "70"})
    assert tab.figure == pytest.approx(model.predict(spend)[0], abs=0.005)
    best = fitline.plan(model, 600, limits={"weibo": (None, 70)})
    assert tab.table("#best table") == best.cells()
    assert tab.open(tab.address).find("details:has(#most2)").has_attr("open")
    tab.submit("#channels", {"channel:weibo": None}).submit("#plan", {"budget": "0.04万"})
    best = fitline.plan(model, 400, channels=["wechat", "others"])
    assert tab.table("#best table") == best.cells()
    tab.submit("#channels", {"channel:weibo": "on"})
    tab.submit("#plan", {"budget": "1e9", "x:weibo": "-1"})
    assert "“Limits and conditions”" in tab.text("#budget-problem")
    assert "0 or more" in tab.text("#x2-problem")
    tab.submit("#plan", {"budget": "", "x:weibo": "", "periods": "1.5"})
    assert "“Periods” needs a whole number" in tab.text("#conditions-problem")
    assert not tab.page.select("#figure, #best table")
    again = tab.go("data").example("advertising_simulated.csv").fit().go("plan").values("#plan")
    assert again["most:weibo"] == again["budget"] == ""


def test_plans_and_returns_are_the_library_s_with_totals_and_profit_beside_the_spend(
    client, cli, tmp_path
):
    total, path = pl.sum_horizontal(CHANNELS), tmp_path / "weeks.csv"
    derived = {"total": total, "profit": pl.col("sales") - total, "roi": pl.col("sales") / total}
    WEEKS.with_columns(**derived).write_csv(path, float_precision=4)
    tab = (
        Tab(client).drop("#file", path.read_bytes(), path.name).fit({"target": "sales"}).go("plan")
    )
    assert "The answer is given away" in tab.text("main > .cautions")
    assert [box["name"][8:] for box in tab.find("#channels")("input", type="checkbox")] == CHANNELS
    refit(tab, {"channel:print": None})
    assert [row[0] for row in tab.table("#best table")[1:]] == CHANNELS[:2]
    refit(tab, {"channel:print": "on"})

    model = fitline.fit(path, "sales", channels=CHANNELS)
    best = fitline.plan(model, 4000, periods=13)
    assert tab.submit("#plan", {"periods": 13, "budget": 4000}).table("#best table") == best.cells()
    assert "Chance of a gain" in tab.text("#best .equation")
    assert fitline.plan(commanded(tab, cli, tmp_path), 4000, periods=13).cells() == best.cells()
    tab.submit("#plan", {"ask": "margin", "margin": "60%"})
    assert tab.table("#best table") == fitline.plan(model, margin=0.6, periods=13).cells()
    assert tab.client.get(tab.find("img[src*=curves]")["src"]).content.startswith(b"\x89PNG")

    tab.go("returns").submit("#span", {"start": "2023-01-01"})
    found = fitline.returns(model, path, start="2023-01-01")
    assert [tab.table("#returns table"), tab.table("#sources")] == found.tables()
    sources = tab.page.select("source[srcset*='width=340']")
    assert len(sources) == 6
    for source in sources:
        assert tab.client.get(source["srcset"].split()[0]).content.startswith(b"\x89PNG")
    assert "“First date”" in tab.submit("#span", {"start": "soon"}).text("#span-problem")
    assert not tab.page.select("main img")
    assert [tab.go(step).status for step in ("model", "value", "learn", "save")] == [200] * 4


def test_a_channel_s_cautions_are_on_plan_and_returns(client):
    model = fitline.fit(weeks := WEEKS[:60], "sales", channels=CHANNELS)
    tv, *others = model.media.channels
    channels = (replace(tv, cautions=("follows_demand",)), *others)
    doubted = replace(model, details=replace(model.media, channels=channels))
    tab = Tab(client).drop("#file", to_bytes(doubted), "model.json")
    tab.go("model").drop("#rows", weeks.write_csv())
    for step, mark in (("plan", "#x1-hint"), ("returns", ".bars li")):
        assert "in doubt" in tab.go(step).text(mark).lower()
        assert "give the result with “Lift tests”" in tab.text("main [data-figures] .cautions")


def test_any_number_can_be_a_channel_and_a_known_return_counts(client, cli, tmp_path):
    WEEKS[:60].rename({"print": "sales_team"}).write_csv(path := tmp_path / "weeks.csv")
    tab = Tab(client).drop("#file", path.read_bytes(), path.name).fit({"target": "sales"})
    assert tab.go("plan").find("#other-columns input")["name"] == "channel:sales_team"
    refit(tab, {"channel:sales_team": "on"})
    refit(tab, {"roi_least:tv": "2", "roi_most:tv": "1"})
    assert "“Known returns” needs" in tab.text("main > .problem")
    lift = {"lift_spend:search": "10", "lift_gain:search": "25", "lift_error:search": "5"}
    refit(tab, {"roi_least:tv": "1", "roi_most:tv": "1.5"} | lift)
    assert not tab.text("#failure") + tab.text("#unfitted")
    channels = ["tv", "search", "sales_team"]
    model = fitline.fit(
        path, "sales", channels=channels, roi={"tv": (1, 1.5)}, lift={"search": (10, 25, 5)}
    )
    assert (
        tab.submit("#plan", {"budget": 200}).table("#best table")
        == fitline.plan(model, 200).cells()
    )
    assert commanded(tab, cli, tmp_path).media.table() == model.media.table()
    assert model.media.channels[1].comparisons[0].describe("search") in tab.go("returns").text(
        "#tests"
    )
