"""The page's steps and the JSON API, without a browser."""

import html
import io
import json
import re
import shlex
import tempfile
import threading

import numpy as np
import openpyxl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline.shipped import examples_folder
from fitline.web.app import create_app
from fitline.web.fits import Fitting

HOUSES = examples_folder() / "houses.csv"
HOME = {"x:area": "120", "x:rooms": "4"}


def client_of(app):
    return TestClient(app, base_url="http://127.0.0.1:8642", headers={"accept": "text/html"})


@pytest.fixture
def client():
    with client_of(create_app(lang="en")) as opened:
        yield opened


@pytest.fixture(scope="module")
def model():
    return fitline.fit(HOUSES, "price")


@pytest.fixture(scope="module")
def served(model):
    with TestClient(create_app(model, lang="en"), base_url="http://localhost") as opened:
        yield opened


def send(client, content, name="sales.csv", to="/data/upload"):
    return client.post(to, files={"file": (name, content)})


def checked(page):
    return [html.unescape(name) for name in re.findall(r'name="(use:[^"]*)" checked', page.text)]


def waited(client, page):
    while "data-poll" in page.text:
        page = client.get(page.url)
    return page


def fitted(client, page, kind="plain"):
    waited(client, client.post("/data/fit", data=dict.fromkeys(checked(page), "on")))
    return client.post("/model/switch", data={"kind": kind})


def example(client, name="houses.csv", kind="plain"):
    return fitted(client, client.post("/data/example", data={"name": name}), kind)


def text_of(page, name):
    found = re.search(rf'id="{name}"[^>]*>(.*?)</', page.text, re.S)
    return html.unescape(found[1]).strip()


def test_the_houses_give_the_lesson_s_price_with_reasons_and_a_flag(client):
    assert "11.967 + 0.53489 × area + 14.332 × rooms" in example(client).text
    page = client.post("/value", data=HOME)
    assert text_of(page, "figure") == "133.48"
    assert "rooms is outside the data" in page.text
    assert "+28.66" in page.text  # two more rooms than the typical home, at 14.3315 each
    assert "Comparable sales" in page.text
    assert "133.48" in client.post("/value/page", data=HOME).text


def test_the_automatic_model_is_shown_where_it_validates_better(client):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 200)
    rows = zip(x, 5 + (x - 5) ** 2 + random.normal(0, 0.2, 200), strict=True)
    send(client, "x,y\n" + "".join(f"{a},{b}\n" for a, b in rows))
    waited(client, client.post("/data/fit", data={"use:x": "on"}))
    assert client.post("/api/predict", json={"x": 5}).json()["prediction"] == pytest.approx(5, 0.1)
    client.post("/model/switch", data={"kind": "plain"})
    assert client.post("/api/predict", json={"x": 5}).json()["prediction"] > 10


def test_too_few_rows_for_the_automatic_model_leave_the_plain_one(client):
    page = fitted(client, send(client, "x,y\n1.5,3.1\n2,4.5\n7,13\n4,8.3\n"))
    assert "Automatic fitting needs at least" in page.text
    assert client.get("/api/model").json()["method"] == "ols"


def test_switches_outlast_a_change_of_target(client):
    client.post("/data/example", data={"name": "houses.csv"})
    page = client.post("/data/choose", data={"target": "area", "use:area": "on"})
    assert checked(page) == ["use:price"]


def test_no_feature_is_refused_and_not_taken_for_all(client):
    client.post("/data/example", data={"name": "houses.csv"})
    page = client.post("/data/fit", data={"target": "price"})
    assert page.status_code == 400
    assert "Switch on at least one column" in page.text


@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02" * 99, b"PK\x03\x04 cut off", b"a,b\n"])
def test_a_bad_file_gets_the_library_s_message_and_loses_nothing(
    client, content, tmp_path, monkeypatch
):
    example(client)
    client.post("/value", data=HOME)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(fitline.FitlineError) as refusal, fitline.language("en"):
        fitline.inspect("bad.csv")
    page = send(client, content, "bad.csv")
    assert (page.status_code, text_of(page, "file-problem")) == (400, str(refusal.value))
    assert checked(page) == ["use:area", "use:rooms"]
    assert text_of(client.get("/value"), "figure") == "133.48"


def test_a_failed_fit_says_why_and_keeps_the_earlier_model(client):
    example(client)
    page = send(client, HOUSES.read_text().replace("79.20", "inf"))
    page = waited(client, client.post("/data/fit", data=dict.fromkeys(checked(page), "on")))
    assert "is infinite in data row 5" in page.text
    assert text_of(client.post("/value", data=HOME), "figure") == "133.48"


def test_a_typo_is_named_beside_its_field_and_the_form_is_kept(client):
    example(client)
    page = client.post("/value", data={"x:area": "12o", "x:rooms": "3"})
    field = re.search(r'id="(\w+)" name="x:area" value="12o"', page.text)[1]
    assert "'12o' is not a plain number" in text_of(page, f"{field}-problem")
    assert 'name="x:rooms" value="3"' in page.text
    assert 'id="figure"' not in page.text


def test_an_ambiguous_file_is_settled_by_a_reading_option(client):
    rows = "".join(f"0{1 + n % 9}/0{1 + n % 7}/2020,{50 + n * n},{n * 3 + 7}\n" for n in range(12))
    assert send(client, "sold,area,price\n" + rows).status_code == 400
    fitted(client, client.post("/data/reading", data={"date_order": "dmy"}))
    assert "--date-order dmy" in text_of(client.get("/save"), "command")
    assert client.get("/value").status_code == 200


def test_the_command_repeats_the_fit_whatever_the_names(client, cli, tmp_path, monkeypatch):
    content = HOUSES.read_text().replace("area,", '"area, m\'2",', 1)
    page = send(client, content, "-my $(sales).csv")
    waited(client, client.post("/data/fit", data={checked(page)[0]: "on"}))
    client.post("/model/switch", data={"kind": "plain"})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-my $(sales).csv").write_text(content)
    done = cli(*shlex.split(text_of(client.get("/save"), "command"))[1:], "--json")
    assert json.loads(done.stdout)["coefficients"] == {"area, m'2": pytest.approx(0.894560512)}
    assert client.get("/api/model").json()["intercept"] == pytest.approx(5.410840339)


def test_a_saved_model_opens_again_and_takes_its_data_back(client):
    example(client)
    saved = client.get("/save/model").content
    client.cookies.clear()
    assert "is not a fitline model" in send(client, b"{}", "m.json", "/data/model/upload").text
    assert send(client, saved, "m.json", "/data/model/upload").url.path == "/value"
    page = client.post("/value", data=HOME)
    assert text_of(page, "figure") == "133.48"
    assert "Adjusted price" not in page.text
    assert all(client.get(step).is_success for step in ("/model", "/plan", "/learn", "/save"))
    refused = send(client, "a,b\n1,2\n", "other.csv", "/model/data/upload")
    assert text_of(refused, "rows-problem").startswith("other.csv has no column")
    send(client, HOUSES.read_bytes(), to="/model/data/upload")
    assert "Adjusted price" in client.get("/value").text


def test_the_report_and_pictures_name_no_path(client):
    page = fitted(client, send(client, HOUSES.read_bytes(), "../../elsewhere/sold.csv"))
    report = client.get("/save/report").text
    assert "Data: sold.csv." in report
    assert tempfile.gettempdir() + "/fitline-" not in report + page.text
    for address in re.findall(r'<img src="(/model/[^"]+)', page.text):
        assert client.get(address).content.startswith(b"\x89PNG")


def test_a_file_of_homes_comes_back_priced_with_its_text_disarmed(client):
    example(client)
    page = send(client, "note,area,rooms\n=1+1,120,4\n", "homes.csv", "/value/upload")
    assert "1 row is ready." in page.text
    cells = client.get("/value/predictions").text.splitlines()[1].split(",")
    assert (cells[0], round(float(cells[3]), 2)) == ("'=1+1", 133.48)
    refused = send(client, "area\n120\n", "homes.csv", "/value/upload")
    assert text_of(refused, "homes-problem").startswith("homes.csv has no column 'rooms'")


def test_a_workbook_of_homes_comes_back_as_a_workbook(client):
    example(client)
    book = openpyxl.Workbook()
    for row in (["area", "rooms"], [120, 4]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    send(client, file.getvalue(), "房源.xlsx", "/value/upload")
    priced = openpyxl.load_workbook(io.BytesIO(client.get("/value/predictions").content))
    assert priced.active["C2"].value == pytest.approx(133.48, abs=0.005)


def test_a_plan_s_figures_are_the_library_s(client):
    example(client, "advertising_simulated.csv")
    model = fitline.fit(examples_folder() / "advertising_simulated.csv", "sales")
    spend = {"wechat": 250, "weibo": 50, "others": 50}
    form = {f"x:{name}": value for name, value in spend.items()} | {"budget": "600"}
    page = client.post("/plan", data=form | {"most:weibo": "70"})
    assert float(text_of(page, "figure")) == pytest.approx(model.predict(spend)[0], abs=0.005)
    split = json.loads(re.search(r"data-set='(.*?)'", page.text)[1]).values()
    best = fitline.plan(model, 600, limits={"weibo": (None, 70)})
    assert list(map(float, split)) == pytest.approx(list(best.spend.values()), 1e-5)
    assert best.spend["weibo"] == 70
    refused = client.post("/plan", data=form | {"budget": "1e9", "x:weibo": "-1"})
    assert text_of(refused, "budget-problem")
    assert "0 or more" in text_of(refused, "x2-problem")


def test_a_channel_model_is_fitted_on_request(client):
    example(client, "weekly_simulated.csv")
    page = waited(client, client.post("/plan/fit"))
    assert "Fit a channel model" not in page.text
    assert "carryover(tv" in text_of(client.get("/save"), "command")
    assert all(client.get(step).is_success for step in ("/model", "/value", "/learn"))
    assert client.get("/plan/curves").content.startswith(b"\x89PNG")


def scenes(page):
    return [
        json.loads(html.unescape(data)) for data in re.findall('<data value="(.*?)"', page.text)
    ]


def test_descent_reaches_the_lesson_s_line_or_is_seen_to_diverge(client):
    example(client)
    plane, film = scenes(client.post("/learn", data={"feature": "area", "steps": "2000"}))
    assert len(plane["actual"]) == 16
    line = 5.410840339418002 + 0.8945605120044221 * np.array(film["grid"])
    np.testing.assert_allclose(film["lines"][-1], line)
    page = client.post("/learn", data={"rate": "3"})
    losses = scenes(page)[1]["landscape"]["losses"]
    assert losses[-1] > 100 * losses[0]
    assert "diverges at the rate 3" in page.text
    assert "10,000" in text_of(client.post("/learn", data={"steps": "1e9"}), "steps-problem")


def test_a_running_fit_blocks_nothing_and_can_be_stopped(model, monkeypatch):
    release, real = threading.Event(), fitline.fit

    def held_back(*arguments, **options):
        release.wait(60)
        return real(*arguments, **options)

    monkeypatch.setattr("fitline.api.fit", held_back)
    with client_of(create_app(model, lang="en")) as client:
        client.post("/data/example", data={"name": "houses.csv"})
        assert "data-poll" in client.post("/data/fit", data={"use:area": "on"}).text
        assert text_of(client.post("/value", data=HOME), "figure") == "133.48"
        running = [thread for thread in threading.enumerate() if isinstance(thread, Fitting)]
        client.post("/model/stop")
        release.set()
        running[0].join()
        assert client.get("/api/model").json()["features"] == ["area", "rooms"]


def test_steps_wait_for_a_model(client):
    for step in ("/", "/model", "/value", "/plan", "/learn", "/save/report"):
        assert client.get(step).url.path == "/data"


def test_the_language_is_the_page_s_choice_then_the_option_then_the_browser_s():
    def language(app, address="/data"):
        with client_of(app) as client:
            client.get(address)
            page = client.get("/data", headers={"accept-language": "zh-CN,zh;q=0.9"})
        return re.search('<html lang="(..)', page.text)[1]

    assert language(create_app()) == "zh"
    assert language(create_app(lang="en")) == "en"
    assert language(create_app(lang="en"), "/data?lang=zh") == "zh"


cells = st.none() | st.floats(-1e6, 1e6) | st.integers(0, 500)


@settings(max_examples=25)
@given(st.lists(st.fixed_dictionaries({"area": cells, "rooms": cells}), min_size=1, max_size=4))
def test_the_api_s_figures_are_the_library_s(served, model, rows):
    expected = [model.predict_interval(row, 0.9).to_list()[0] for row in rows]
    assert served.post("/api/predict?level=0.9", json=rows[0]).json() == expected[0]
    many = served.post("/api/predict?level=0.9", json=rows).json()
    for ours, theirs in zip(many, expected, strict=True):
        assert ours.pop("flags") == theirs.pop("flags")
        assert ours == pytest.approx(theirs, 1e-12)


def test_a_list_may_mix_numbers_and_text_and_flags_what_it_cannot_read(served):
    rows = [{"area": 120, "rooms": 4}, {"area": "120", "rooms": "4"}, {"area": "?!", "rooms": 2}]
    first, second, third = served.post("/api/predict", json=rows).json()
    assert first == second
    assert round(first["prediction"], 2) == 133.48
    assert third["flags"] == ["unreadable:area"]
    assert served.post("/api/predict", json=[]).json() == []


@pytest.mark.parametrize(
    ("query", "body", "message"),
    [
        ("", '{"area": 120}', "No value was given for rooms"),
        ("", '{"aera": 120, "rooms": 2}', "Did you mean 'area'?"),
        ("", '[{"area": 120}]', "has no column 'rooms'"),
        ("", "[{}]", ""),
        ("", "area=120", "Send a JSON object"),
        ("", json.dumps(str(HOUSES)), "Send a JSON object"),
        ("", json.dumps([str(HOUSES)]), "Send a JSON object"),
        ("?level=95", '{"area": 1, "rooms": 2}', "between 0 and 1"),
        ("?level=high", '{"area": 1, "rooms": 2}', "'high' is not"),
        ("?levle=0.9", '{"area": 1, "rooms": 2}', "Did you mean 'level'?"),
    ],
)
def test_the_api_says_what_is_wrong(served, query, body, message):
    answer = served.post(f"/api/predict{query}", content=body)
    assert answer.status_code == 400
    assert message in answer.json()["error"]


def test_the_api_describes_itself_and_the_served_model(served):
    paths = served.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/api/health", "/api/model", "/api/predict"}
    body = paths["/api/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert body["schema"]["oneOf"][0]["required"] == ["area", "rooms"]
    rooms = served.get("/api/model").json()["inputs"]["rooms"]
    assert (rooms["low"], rooms["high"]) == (1, 3)
    assert served.get("/").url.path == "/value"
