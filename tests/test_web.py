"""The page's steps without a browser: what they say, and whose figures they show."""

import io
import json
import mimetypes
import re
import tempfile
import threading
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image
from serving import Tab, client_of

import fitline
from fitline.model import outline
from fitline.model.saving import to_bytes
from fitline.spelling import spelling
from fitline.web.app import create_app
from fitline.web.controls import as_control
from fitline.web.fitting import Fitting

HOUSES = fitline.examples_folder() / "houses.csv"
INFINITE = HOUSES.read_text().replace("79.20", "inf")
AMBIGUOUS = "sold,area,price\n" + "".join(
    f"0{1 + n % 9}/0{1 + n % 7}/2020,{50 + n * n},{n * 3 + 7}\n" for n in range(12)
)


@pytest.fixture
def client():
    with client_of() as opened:
        yield opened


@pytest.fixture
def tab(client):
    return Tab(client)


def switched_on(tab):
    return [name[4:] for name in tab.values("#choices") if name.startswith("use:")]


def test_the_houses_give_the_lesson_s_price_with_reasons_and_a_flag(tab):
    assert "11.967 + 0.53489 × area + 14.332 × rooms" in tab.example().fit().text()
    assert tab.go("value").value(area=120, rooms=4) == 133.48
    assert "rooms is outside the data" in tab.text()
    assert "+28.66" in tab.text()  # two more rooms than the typical home, at 14.3315 each
    printed = tab.post("#home", button="#printable")
    assert "133.48" in printed.text
    assert "Plain model, from houses.csv." in printed.text
    assert "houses-plain-valuation.html" in printed.headers["content-disposition"]


def test_what_is_not_typed_is_assumed_and_says_so(tab):
    tab.example().fit().go("value")
    assert set(tab.values("#home").values()) == {""}
    assert "Nothing is typed yet" in tab.text("#result")
    assert not tab.page.select("#reasons *, #comparables table")
    expected = fitline.value(fitline.fit(HOUSES, "price"), {"area": 135})
    assert tab.value(area=135) == round(expected.value, 2)
    assert tab.find("[name='x:rooms']")["placeholder"] == "3"  # and not the typical home's 2
    assert "Assumed: 3" in tab.text()
    assert "widens the interval: rooms" in tab.post("#home", button="#printable").text


def test_a_slider_stands_at_the_value_as_it_was_read(tab):
    tab.drop("#file", "area,price\n900,3\n1500,5\n2100,6\n4200,11\n").fit().go("value")
    tab.value(area="4,000")
    assert float(tab.find("#x1-slider")["value"]) == 4000


def test_too_few_rows_for_the_automatic_model_leave_the_plain_one(tab):
    tab.drop("#file", "x,y\n1.5,3.1\n2,4.5\n7,13\n4,8.3\n").fit()
    assert "Automatic fitting needs at least" in tab.text()
    assert tab.client.get("/api/model").json()["method"] == "ols"


def test_switches_outlast_a_change_of_target(tab):
    tab.example().submit("#choices", {"target": "area", "use:rooms": None})
    assert switched_on(tab) == switched_on(tab.open(tab.address)) == ["price"]


def test_no_feature_is_refused_and_not_taken_for_all(tab):
    tab.example().fit({"use:area": None, "use:rooms": None})
    assert (tab.status, tab.text("#choices-problem")[:22]) == (400, "Switch on at least one")


def test_a_switch_keeps_the_other_reasons_and_a_leak_gets_a_caution(tab, homes):
    listed = homes.assign(city="x", unit_price=homes.price / homes.area)[:60]
    tab.drop("#file", listed.to_csv(index=False)).fit({"use:w": None, "use:unit_price": "on"})
    assert "'city': it is the same in every row" in tab.text()
    assert "'w': it was your choice" in tab.text()
    for step in ("model", "value"):
        assert "The answer is given away by unit_price" in tab.go(step).text(".cautions")


def test_a_caution_on_the_data_step_follows_the_switches(tab, homes):
    rows = homes[["area", "age", "price"]].assign(profit=homes.price - homes.area)
    tab.drop("#file", rows.to_csv(index=False), "sales.csv")
    assert "given away by area, profit" in tab.text("#cautions")
    assert "given away" not in tab.submit("#choices", {"use:profit": None}).text()


@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02" * 99, b"PK\x03\x04 cut off", b"a,b\n"])
def test_a_bad_file_gets_the_library_s_message_and_loses_nothing(
    tab, content, tmp_path, monkeypatch
):
    tab.example().fit().go("value").value(area=120, rooms=4)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(fitline.FitlineError) as refusal:
        fitline.inspect("bad.csv")
    tab.go("data").drop("#file", content, "bad.csv")
    with spelling(as_control):
        assert (tab.status, tab.text("#choices-problem")) == (400, str(refusal.value))
    assert tab.follow("#others a").value(area=120, rooms=4) == 133.48
    assert "bad.csv" not in tab.go("data").text() + tab.open("/data").text()


def test_a_failed_fit_says_why(tab):
    tab.drop("#file", INFINITE).fit()
    assert "is infinite in data row 5" in tab.text()


def test_a_typo_is_named_beside_its_field_and_the_form_is_kept(tab):
    tab.example().fit().go("value").submit("#home", {"x:area": "12o", "x:rooms": "3"})
    assert "'12o' is not a plain number" in tab.text(".field:has([name='x:area']) .problem")
    assert tab.values("#home")["x:rooms"] == "3"
    assert not tab.page.select("#figure")


def test_a_message_names_its_control_and_offers_it_as_a_button(tab):
    tab.drop("#file", AMBIGUOUS)
    assert "“Date order: Day first”" in tab.text("#choices-problem")
    assert not re.search("--|date_order", tab.text())
    assert "“日期顺序：" in Tab(tab.client, "/data?lang=zh").drop("#file", AMBIGUOUS).text()
    tab.open("/data?lang=en").drop("#file", AMBIGUOUS)
    tab.submit("#choices", button="#cures [value=dmy]")
    assert tab.table("#first-rows")[2] == ["2", "2020-02-02", "51", "10"]
    assert "--date-order dmy" in tab.fit().go("save").text("#command")


def test_sheets_are_listed_and_each_keeps_the_choices_that_name_its_columns(tab, homes):
    book = openpyxl.Workbook()
    for sheet, names in (
        (book.active, ["area", "price"]),
        (book.create_sheet("租金"), ["age", "w"]),
    ):
        for row in [names, *homes[names][: 30 if "area" in names else 10].values.tolist()]:
            sheet.append(row)
    book.save(file := io.BytesIO())
    tab.drop("#file", file.getvalue(), "book.xlsx")
    assert [option["value"] for option in tab.find("#sheet")("option")] == ["", "Sheet", "租金"]
    tab.submit("#choices", {"types:area": "number"}).submit("#choices", {"sheet": "租金"})
    assert (tab.values("#choices")["target"], switched_on(tab)) == ("w", ["age"])
    assert not tab.text("#choices-problem")
    tab.submit("#choices", {"sheet": "Sheet", "where": "area > 0"})
    assert tab.values("#choices")["types:area"] == "number"
    tab.fit({"sheet": "租金"})
    assert "'area'" in tab.text("#choices-problem")
    assert tab.values("#choices")["where"] == "area > 0"


def test_the_target_stays_when_its_kind_is_no_number(tab):
    tab.example().submit("#choices", {"types:price": "category"})
    assert "'price' is the column to predict" in tab.text("#choices-problem")
    assert tab.values("#choices")["target"] == "price"
    assert tab.fit().status == 400
    assert "× rooms" in tab.fit({"types:price": ""}).text(".equation")


def test_the_heading_counts_the_rows_that_a_filter_keeps(tab):
    kept = (np.loadtxt(HOUSES, delimiter=",", skiprows=1)[:, 0] > 100).sum()
    tab.example().submit("#choices", {"where": "area > 100"})
    assert f"keeps {kept} of the rows" in tab.text("#size")


def test_changed_choices_are_announced_until_they_are_changed_back(tab):
    tab.example().fit().go("data").submit("#choices", {"use:rooms": None})
    assert "have changed since this model was fitted" in tab.go("value").text("#news")
    assert not tab.go("data").submit("#choices", {"use:rooms": "on"}).go("value").text("#news")


def test_each_guess_has_a_switch_that_undoes_it(tab, homes, tmp_path):
    rows = homes[["area", "age", "price"]][:60].round(1)
    rows.loc[rows.index[:6], "age"] = -999
    text = rows.to_csv(index=False) + f"{rows.area.sum():.1f},Total,{rows.price.sum():.1f}\n"
    (path := tmp_path / "sales.csv").write_text(text)
    guesses = fitline.fit(path, "price").guesses
    assert [guess.kind for guess in guesses] == ["totals", "codes"]
    tab.drop("#file", text)
    assert all(guess.what in tab.text("#guesses") for guess in guesses)
    tab.fit({"undo:types:age": "number"})
    expected = fitline.fit(path, "price", types={"age": "number"})
    assert tab.text(".equation") == outline.equation(expected)
    assert tab.go("data").values("#choices")["undo:types:age"] == "number"
    tab.fit({"undo:types:age": None, "undo:guess": "False"})
    assert "61 of 61 rows used" in tab.text()
    assert "--no-guess" in tab.go("save").text("#command")
    assert not tab.go("data").example().text("#guesses")


def test_a_declared_kind_that_loses_cells_says_so(tab):
    rows = "".join(f"{n if n % 2 else 'big'},{n * n}\n" for n in range(20))
    tab.drop("#file", f"size,price\n{rows}").submit("#choices", {"types:size": "number"})
    assert "10 cells of 'size' could not be read" in tab.text("#guesses")


def test_a_new_tab_starts_from_the_choices_of_the_model_but_with_no_home(tab):
    tab.example().fit().go("value").value(area=120)
    other = Tab(tab.go("data").fit({"use:rooms": None}).client, "/")
    assert other.values("#home")["x:area"] == other.text("#news") == ""
    assert switched_on(other.go("data")) == ["area"]


def test_errors_follow_the_language(tab):
    for content, step in ((AMBIGUOUS, "#choices-problem"), (INFINITE, "#failure")):
        tab.open("/data?lang=en").drop("#file", content)
        english = (tab.fit() if step == "#failure" else tab).text(step)
        chinese = tab.follow(".languages [lang=zh-Hans]").text(step)
        assert re.search("[一-龥]", chinese) and not re.search("[一-龥]", english)
        assert tab.follow(".languages [lang=en]").text(step) == english


def test_a_saved_model_opens_from_the_large_zone_and_names_no_control_of_the_data_step(tab, homes):
    rows = homes[["area", "age", "price"]].round(1)
    rows.loc[rows.index[:20], "age"] = -999
    tab.drop("#file", to_bytes(fitline.fit(rows, "price")), "model.json")
    assert np.isfinite(tab.value(area=120))
    assert "--types age=number (on the command line)" in tab.go("model").text(".cautions")


def test_homes_are_not_offered_a_plan(tab):
    assert not tab.example().fit().page.select("nav a[href^='/plan']")


def test_a_bad_filter_is_shown_with_its_message_and_fits_nothing(tab):
    tab.example().fit({"where": "aera > 100"})
    assert "Did you mean 'area'?" in tab.text("#choices-problem")
    assert tab.values("#choices")["where"] == "aera > 100"
    assert not tab.page.select("nav a[href^='/value']")


def test_a_made_up_name_has_an_example_beside_it(tab):
    rows = [
        f"{n % 3 + 1}室1厅 | {50 + n * 3}平米 | {'南北东'[n % 3]},{99 + n * n}" for n in range(30)
    ]
    tab.drop("#file", "\n".join(["houseInfo,总价", *rows])).fit().go("value")
    assert re.search(r"houseInfo_\d \(such as [南北东]\)", tab.text("#home"))


def test_a_saved_model_takes_its_own_data_and_no_other(tab):
    saved = tab.example().fit().go("save").download("#model-file").content
    tab.client.cookies.clear()
    assert "is not a fitline model" in tab.open("/data").drop("#model", b"{}", "m.json").text()
    assert tab.drop("#model", saved, "m.json").value(area=120, rooms=4) == 133.48
    assert "Adjusted price" not in tab.text()
    assert [tab.go(step).status for step in ("market", "learn", "save")] == [200] * 3
    tab.go("model").drop("#rows", "a,b\n1,2\n", "other.csv")
    assert re.match("other.csv (has no column|lacks)", tab.text("#rows-problem"))
    tab.drop("#rows", HOUSES.read_text().replace("0\n", "1\n"), "other.csv")
    assert "not the 16 rows that the model was fitted on" in tab.text("#rows-problem")
    tab.drop("#rows", HOUSES.read_bytes(), "first.csv").drop("#rows", HOUSES.read_bytes())
    assert "Adjusted price" in tab.go("value").text()
    assert "sales.csv" in tab.text("#in-use")


def test_a_model_with_a_lag_takes_its_data_on_every_step(tab):
    weeks = fitline.examples_folder() / "weekly_simulated.csv"
    model = fitline.fit("sales ~ tv + lag(sales)", weeks)
    tab.drop("#model", to_bytes(model), "m.json").go("model").drop("#rows", weeks.read_bytes())
    row = dict(zip(model.features, (100, 900), strict=True))
    assert tab.go("value").value(**row) == round(model.predict(row)[0], 2)
    assert tab.go("learn").text("#exact").endswith("× tv")


def test_every_released_model_opens_on_every_step(tab):
    paths = sorted(Path(__file__).with_name("models").glob("*.json"))
    assert paths
    for path in paths:
        tab.open("/data").drop("#model", path.read_bytes(), path.name)
        has_offset = path.stem == "format-3-formula"  # which is never assumed
        assert np.isfinite(tab.value(area=100) if has_offset else tab.figure)
        for link in tab.page.select("nav a"):
            assert tab.open(link["href"]).status == 200
        assert tab.text("#command").startswith("fitline fit DATA --")


def test_the_report_and_pictures_name_no_path(tab):
    tab.drop("#file", HOUSES.read_bytes(), "../../elsewhere/sold.csv").fit()
    shown = str(tab.page)
    for source in tab.page.select("source[srcset*='width=340']"):
        picture = Image.open(io.BytesIO(tab.client.get(source["srcset"].split()[0]).content))
        assert picture.width == 2 * 340
    report = tab.go("save").download("#report-file").text
    assert "Data: sold.csv." in report
    assert tempfile.gettempdir() + "/fitline-" not in report + shown


def test_a_file_of_homes_comes_back_priced_with_flags_in_words(tab):
    tab.example().fit().go("value").open(f"{tab.address}&lang=zh")
    tab.drop("#homes", "note,area,rooms\n=1+1,120,4\n", "homes.csv")
    with fitline.language("zh"):
        words = fitline.value(fitline.fit(HOUSES, "price"), {"area": 120, "rooms": 4}).notes[0]
    assert words in tab.text("#many")
    assert "outside_range" not in tab.text()
    row = tab.download("#many a").text.splitlines()[1]
    assert row.startswith("'=1+1,120,4,133.479")
    assert words in row
    tab.drop("#homes", "area\n120\n", "homes.csv")
    assert re.match("homes.csv .*'rooms'", tab.text("#homes-problem"))


def scenes(tab):
    return [json.loads(data["value"]) for data in tab.page("data")]


def test_descent_reaches_the_lesson_s_line_or_says_why_not(tab):
    def learn(**changes):
        return tab.submit("form", changes).text("#film-scene")

    tab.example().fit().go("learn")
    learn(feature="area", learning_rate="", iterations="")
    plane, film = scenes(tab)
    assert len(plane["actual"]) == 16
    line = 5.410840339418002 + 0.8945605120044221 * np.array(film["grid"])
    np.testing.assert_allclose(film["lines"][-1], line)
    assert tab.text("#descended") == tab.text("#exact") == "price = 5.4108 + 0.89456 × area"
    assert "diverges at the rate 3" in learn(learning_rate="3")
    assert "so the loss grows without end" in tab.text()
    losses = scenes(tab)[1]["landscape"]["losses"]
    assert losses[-1] > 100 * losses[0]
    assert "needlessly short" in learn(learning_rate="0.01", iterations="50")
    assert "“Scaling: Standardised”" in learn(learning_rate="", scale="none")
    learn(iterations="1e9")
    assert "100,000" in tab.text("#iterations-problem")


def test_every_frame_of_the_descent_moves_and_a_slower_rate_settles_later(tab):
    def settled(rate):
        text = tab.submit("form", {"learning_rate": rate}).text("#film-scene")
        return int(re.search(r"converged by step ([\d,]+)", text)[1].replace(",", ""))

    film = scenes(tab.example().fit().go("learn"))[1]
    lines = np.array(film["lines"])
    moves = np.abs(np.diff(lines, axis=0)).max(axis=1) / np.ptp(film["y"])
    assert len(moves) > 50 and moves.min() > 1e-4
    assert settled("0.1") == pytest.approx(8 * settled("0.8"), rel=0.1)


def test_the_lesson_starts_on_the_column_that_a_line_fits_best_and_converges(tab):
    rng = np.random.default_rng(0)
    size, lot = rng.lognormal(size=(2, 300))
    rows = zip(lot, size, size + 0.1 * lot + rng.normal(0, 0.3, 300), strict=True)
    tab.drop("#file", "lot,size,y\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    assert tab.fit().go("learn").values("form")["feature"] == "size"
    assert tab.text("#descended") == tab.text("#exact")


def test_each_tab_keeps_its_own_file_model_and_downloads(client):
    first = Tab(client).example().fit().go("value")
    first.drop("#homes", "area,rooms\n120,4\n")
    doubled = re.sub(r",(\d+)\.\d+$", r",\g<1>0", HOUSES.read_text(), flags=re.M)
    second = Tab(client).drop("#file", doubled, "other.csv").fit().go("value")
    assert second.value(area=120, rooms=4) > 1000
    twin = Tab(client, first.address).go("data").fit({"use:rooms": None}).go("value")
    assert twin.value(area=128.15) == 120.05
    assert "133.479" in first.download("#many a").text
    assert first.value(area=120, rooms=4) == 133.48
    assert "houses.csv" in first.text("#in-use")
    assert not first.text("#news").startswith("Your choices")
    saved = first.go("save").download("#model-file").json()
    assert "rooms" in json.dumps(saved)
    assert "--exclude" not in first.text("#command")


def test_two_tabs_on_one_file_each_fit_what_they_show(client):
    first = Tab(client).example()
    Tab(client, first.address).submit("#choices", {"where": "area > 100", "target": "area"})
    assert "11.967 + 0.53489 × area + 14.332 × rooms" in first.fit().text()


@pytest.fixture
def held(monkeypatch):
    """Automatic fits wait until this is called, and it waits for them."""
    release, real = threading.Event(), fitline.fit

    def held_back(*arguments, **options):
        assert not options.get("auto") or release.wait(60)
        return real(*arguments, **options)

    def finish():
        running = [thread for thread in threading.enumerate() if isinstance(thread, Fitting)]
        release.set()
        running[0].join()

    monkeypatch.setattr("fitline.api.fit", held_back)
    monkeypatch.setattr("fitline.web.work.SHORT_FIT", 0.01)
    yield finish
    release.set()


def start_curve(tab):
    """Up to the progress page, once the plain model can be used."""
    x = np.linspace(0, 10, 200)
    y = 5 + (x - 5) ** 2 + np.random.default_rng(0).normal(0, 0.2, 200)
    tab.drop("#file", "x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    tab.submit("#choices", button=".toolbar button")
    while not tab.page.select("nav a[href^='/value']"):
        tab.open(tab.address)
    return tab


def test_a_model_that_arrives_is_announced_and_changes_no_page(tab, held):
    waiting = start_curve(tab).address
    plain = tab.go("value").value(x=5)
    assert plain > 10
    tab.drop("#homes", "x\n5\n")
    saving = Tab(tab.client, tab.address).go("save")
    held()
    assert str(plain)[:4] in tab.download("#many a").text
    assert "--auto" not in saving.text("#command")
    assert "sales-plain.json" in saving.download("#model-file").headers["content-disposition"]
    assert tab.value(x=5) == plain
    assert "The automatic model is ready" in tab.text("#news")
    assert tab.follow("#news a").figure == pytest.approx(5, 0.1)
    assert "Automatic model" in tab.open(waiting).text("#in-use")


def test_a_stopped_fit_leaves_the_plain_model(tab, held):
    start_curve(tab).submit("#stop form")
    held()
    assert "Plain model" in tab.open("/model").text("#in-use")
    assert not tab.page.select("#use-auto")


def test_work_that_is_gone_says_so_and_gives_no_other_figures():
    with client_of(create_app(fitline.fit(HOUSES, "price"), lang="en")) as client:
        tab = Tab(client, "/")
        assert tab.value(area=120, rooms=4) == 133.48
    other = create_app(fitline.fit(HOUSES, "price", features=["area"]), lang="en")
    with client_of(other) as tab.client:
        assert tab.submit("#home").status == 410
        assert "fitline was restarted" in tab.text()


def test_steps_wait_for_a_model(client):
    for step in ("/", "/model", "/value", "/market", "/plan", "/returns", "/learn", "/save/report"):
        assert client.get(step).url.path == "/data"


def test_scripts_are_scripts_whatever_the_registry_says(client, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    for name, kind in (("page.js", "text/javascript"), ("frame.css", "text/css")):
        answer = client.get(f"/static/{name}")
        assert answer.headers["content-type"].startswith(kind)
        again = client.get(f"/static/{name}", headers={"if-none-match": answer.headers["etag"]})
        assert again.status_code == 304


def test_the_language_is_the_page_s_choice_then_the_option_then_the_browser_s():
    def language(app, address="/data"):
        with client_of(app) as client:
            client.get(address)
            page = client.get("/data", headers={"accept-language": "zh-CN,zh;q=0.9"})
        return re.search('<html lang="(..)', page.text)[1]

    assert language(create_app()) == "zh"
    assert language(create_app(lang="en")) == "en"
    assert language(create_app(lang="en"), "/data?lang=zh") == "zh"
