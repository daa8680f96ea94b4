"""The whole path, in headless Chromium against a real server."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import program, serving

import fitline
from fitline.messages import _

QUIET = [
    *("--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]
PATIENCE = 60_000  # milliseconds
HELD_BACK = """
import pathlib, time, fitline.api

def fit(*arguments, real=fitline.api.fit, **options):
    while options.get("auto") and not pathlib.Path({go!r}).exists():
        time.sleep(0.05)
    return real(*arguments, **options)

fitline.api.fit = fit
"""
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def address(browser):
    with serving("--max-upload", 1) as (_process, found):
        yield found


@contextmanager
def opened(browser, address, *, console=True, **device):
    """A page. Fails a test that logs an error, opens a dialog or asks another server."""
    faults = []

    def only_this_server(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(**device) as context:
        context.route(lambda url: not url.startswith(address), only_this_server)
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on(
            "console", lambda line: console and line.type == "error" and faults.append(line.text)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        yield page
    assert faults == []


@pytest.fixture
def page(browser, address):
    with opened(browser, address) as found:
        yield found


def press(page, text):
    page.get_by_role("button", name=_(text)).click()


def visit(page, step):
    page.locator(f"nav a[href^='/{step}']").click()
    page.wait_for_url(f"**/{step}?*")
    unlabelled = """[...document.querySelectorAll("input:not([type=hidden]), select")]
        .filter((field) => !field.labels.length && !field.ariaLabel).map((field) => field.id)"""
    assert page.evaluate(unlabelled) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def fit_plain(page):
    press(page, "Fit the model")
    with page.expect_navigation(url="**/model?*model=*"):
        page.locator("#use-plain").click()
    expect(page.locator("#use-plain")).to_have_attribute("aria-current", "true")


def upload(page, field, name, content):
    page.wait_for_load_state()
    page.set_input_files(field, {"name": name, "mimeType": "text/csv", "buffer": content})


def downloaded(page, selector):
    with page.expect_download() as download:
        page.locator(selector).click()
    return download.value.path().read_bytes()


def value_the_home(page):
    page.get_by_label("area", exact=True).fill("120")
    page.get_by_label("rooms", exact=True).fill("4")
    expect(page.locator("#figure")).to_have_text("133.48")


def test_the_whole_path(page, address):
    page.get_by_role("link", name="中文").click()
    with fitline.language(lang := "zh"):
        expect(page.locator("h1")).to_have_text(_("Get an answer from your table"))
        assert not page.locator("h1").inner_text().isascii()
        press(page, "House prices")
        expect(page.get_by_label(_("Column to predict"))).to_have_value("price")
        fit_plain(page)
        expect(page.locator(".equation")).to_contain_text("14.332 × rooms")
        page.locator(".panel img").first.scroll_into_view_if_needed()
        expect(page.locator(".panel img").first).not_to_have_js_property("naturalWidth", 0)

        visit(page, "value")
        value_the_home(page)
        expect(page.locator("#result .cautions")).to_contain_text("rooms")
        expect(page.locator("#comparables")).to_contain_text("145.00")
        page.locator("#comparables button").last.click()
        expect(page.get_by_label(_("Data rows to reject"))).not_to_have_value("")
        expect(page.locator("#comparables .notes")).to_contain_text(page.input_value("#reject"))
        assert "133.48" in downloaded(page, "#printable").decode()
        upload(page, "#homes", "homes.csv", b"area,rooms\n120,4\n")
        assert b"120,4,133.479" in downloaded(page, "#many a")

        visit(page, "market")
        press(page, "Make the study")
        expect(page.locator("#study table")).to_contain_text("COD")
        page.get_by_label(_("Group by")).select_option("rooms")
        expect(page.locator("#study table")).to_be_hidden()

        visit(page, "learn")
        turn_the_plane(page)
        play_the_descent(page)

        visit(page, "save")
        expect(page.locator("#command")).to_contain_text("fitline fit houses.csv --target price")
        page.context.grant_permissions(["clipboard-read"])
        page.locator("[data-copy=command]").click()
        assert page.evaluate("navigator.clipboard.readText()").strip() == page.inner_text(
            "#command"
        )
        assert f'lang="{lang}' in downloaded(page, "#report-file").decode()
        saved = downloaded(page, "#model-file")

        visit(page, "data")
        page.get_by_text(_("Use another file")).click()
        press(page, "Advertising")
        expect(page.get_by_label(_("Column to predict"))).to_have_value("sales")
        fit_plain(page)
        visit(page, "plan")
        plan_a_budget(page)
        visit(page, "returns")

        page.context.clear_cookies()
        page.goto(f"{address}/data?lang={lang}")
        upload(page, "#model", "model.json", saved)
        value_the_home(page)


def turn_the_plane(page):
    eye = "document.getElementById('plane').layout.scene.camera.eye.x"
    page.locator("#plane canvas").scroll_into_view_if_needed()
    before, box = page.evaluate(eye), page.locator("#plane").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 80, y, steps=3)
    page.mouse.up()
    page.wait_for_function(f"() => Math.abs({eye} - {before}) > 0.01")


def play_the_descent(page):
    def loss_after(key):
        page.locator("#scrub").press(key)
        return float(page.locator("#loss").inner_text())

    assert loss_after("End") < loss_after("Home") / 10
    press(page, "Play")
    expect(page.locator("#step")).not_to_have_text("0")
    press(page, "A rate that is too large")
    expect(page.locator("#film-scene .cautions")).to_be_visible()
    assert loss_after("End") > loss_after("Home") * 10


def plan_a_budget(page):
    figure = page.locator("#figure")
    usual = figure.inner_text()
    page.get_by_label(_("Slider for {name}").format(name="wechat")).press("End")
    expect(figure).not_to_have_text(usual)
    assert float(figure.inner_text()) > float(usual)
    page.get_by_label(_("Budget"), exact=True).fill("99999")
    expect(page.locator("#budget-problem")).not_to_be_empty()
    page.get_by_label(_("Budget"), exact=True).fill("500")
    press(page, "Move the sliders to this split")
    expect(page.locator("#result .facts")).to_contain_text("500.00")
    expect(page.locator("#best .equation")).to_contain_text(figure.inner_text())


def test_a_gbk_file_with_units(page, houses):
    rows = (line.split(",") for line in houses.read_text().split()[1:])
    text = "面积,房间数,总价\n" + "".join(f"{a}平米,{r},{p}万\n" for a, r, p in rows)
    upload(page, "#file", "房价.csv", text.encode("gbk"))
    expect(page.locator(".title")).to_contain_text("房价.csv")
    fit_plain(page)
    visit(page, "value")
    page.get_by_label("面积", exact=True).fill("12o")
    expect(page.locator(".field .problem:not(:empty)")).to_contain_text("'12o'")
    expect(page.get_by_label("面积", exact=True)).to_be_focused()
    page.get_by_label("面积", exact=True).fill("120平米")
    page.get_by_label("房间数", exact=True).fill("4")
    expect(page.locator(".figure")).to_have_text("133.48 万")


def test_markup_in_a_file_stays_text(page):
    script, link = "<script>alert(1)</script>", "<a href=/x>\"'</a>"
    level = "<img src=x onerror=alert(2)>"
    header = ",".join([script, '"' + link.replace('"', '""') + '"', "kind", "<b>price"])
    rows = [f"{n * n % 17}.5,{n % 7},{[level, 'b'][n % 2]},{90 + n * 7 % 40}" for n in range(24)]
    upload(page, "#file", f"{level}.csv", "\n".join([header, *rows]).encode())
    expect(page.get_by_label(script, exact=True)).to_be_checked()
    fit_plain(page)
    for step in ("model", "value", "learn", "save"):
        visit(page, step)
        assert script in page.locator("main").text_content()
        assert page.locator("main script, img[src=x], a[href='/x']").count() == 0
        if step == "learn":
            page.get_by_label("Column", exact=True).select_option(link)
            expect(page.locator("#line .xtitle")).to_have_text(link)
    call = re.search("--json '(.*)'$", page.locator("pre").last.inner_text())[1]
    assert script in json.loads(call.replace("'\"'\"'", "'"))


def test_the_keyboard_alone_reaches_a_price(page):
    def tab_to(selector):
        page.locator(selector).first.wait_for()
        for _press in range(40):
            if page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("[value='houses.csv']")
    page.keyboard.press("Enter")
    tab_to("[name='use:rooms']")
    page.keyboard.press("Space")
    expect(page.locator("#count")).to_have_text("from 1 column")
    expect(page.locator("[name='use:rooms']")).to_be_focused()
    for selector in (".toolbar button", "#use-plain", ".title a"):
        tab_to(selector)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    tab_to("[name='x:area']")
    page.keyboard.type("128.15\n")
    expect(page.locator("#figure")).to_have_text("120.05")


def test_too_large_a_file_is_refused_before_it_is_sent(page):
    upload(page, "#file", "large.csv", b"1" * 1_000_001)
    expect(page.locator("#file-problem")).to_contain_text("limit of 1 MB")


def test_a_choice_made_before_the_script_arrives_counts(page):
    held = []
    page.route("**/page.js*", lambda route: held.append(route))
    press(page, "House prices")
    page.get_by_label("Column to predict").select_option("area")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("[name='use:price']")).to_be_checked()


def test_two_tabs_and_the_back_button_each_keep_their_own(page, address):
    press(page, "House prices")
    page.get_by_label("Column to predict").select_option("area")
    expect(page.locator("[name='use:price']")).to_be_checked()
    page.get_by_label("Column to predict").select_option("price")
    expect(page.locator("[name='use:area']")).to_be_checked()
    fit_plain(page)
    visit(page, "value")

    second = page.context.new_page()
    second.goto(f"{address}/data")
    upload(second, "#file", "other.csv", b"area,rooms,price\n1,2,9\n3,1,5\n4,4,2\n8,3,7\n5,9,6\n")
    expect(second.locator("#size")).to_contain_text("other.csv")
    second.get_by_label("Column to predict").select_option("rooms")
    second.locator("[name='use:price']").uncheck()
    press(second, "Fit the model")
    expect(second.locator("#in-use")).to_contain_text("other.csv")
    second.go_back()
    expect(second.get_by_label("Column to predict")).to_have_value("rooms")
    expect(second.locator("[name='use:price']")).not_to_be_checked()

    value_the_home(page)
    page.reload()
    expect(page.locator("#in-use")).to_contain_text("houses.csv")
    expect(page.locator("#figure")).to_have_text("133.48")


class SlowServer:
    """Holds back the answers to a page's live requests until the test lets them go."""

    def __init__(self, page):
        self.page, self.held, self.holding = page, [], True
        page.wait_for_load_state()
        page.route("**/*?work=*", self._hold)

    def _hold(self, route):
        if self.holding and "x-live" in route.request.headers:
            self.held.append(route)
        else:
            route.fallback()

    def await_request(self):
        while not self.held:
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def answer_one(self):
        """The page has dealt with the answer once it asks again."""
        self.await_request()
        self.held.pop(0).fallback()
        self.await_request()

    def answer_all(self):
        self.holding = False
        while self.held:
            self.held.pop(0).fallback()
        expect(self.page.locator("body.asking")).to_have_count(0)


def field(page, name):
    return page.locator(f"[name='{name}']")


def go_round(page, check):
    """What `check` sees outlasts a reload, Back, another language, and a visit to another step."""
    step = page.locator("body").get_attribute("data-step")
    page.reload()
    check()
    visit(page, "save")
    page.go_back()
    check()
    for language, code in (("中文", "zh-Hans"), ("English", "en")):
        page.get_by_role("link", name=language).click()
        expect(page.locator("html")).to_have_attribute("lang", code)
        check()
    visit(page, "save")
    visit(page, step)
    check()


def test_quick_choices_on_data_all_count_and_no_older_answer_is_shown(page):
    press(page, "A city's sales")
    expect(field(page, "use:rooms")).to_be_checked()
    count, server = page.inner_text("#count"), SlowServer(page)
    field(page, "where").fill("area > 100")
    field(page, "use:rooms").click()
    field(page, "use:garage").click()
    for _press in range(2):
        field(page, "types:district").press("ArrowDown")
    server.answer_one()
    assert "filter" not in page.inner_text("#size") and page.inner_text("#count") == count
    server.answer_all()
    expect(field(page, "types:district")).to_have_value("category")  # after "number"
    expect(field(page, "use:rooms")).not_to_be_checked()
    field(page, "encoding").select_option("cp1252")
    expect(page.locator("#encoding-hint")).to_contain_text("cp1252")
    expect(page.locator("#size")).to_contain_text("The filter keeps")
    fit_plain(page)
    visit(page, "save")
    for words in ("rooms", "garage", "--where 'area > 100'", "--types district=category"):
        expect(page.locator("#command")).to_contain_text(words)


def test_an_answer_that_comes_in_the_middle_of_a_click_does_not_take_it(page):
    press(page, "House prices")
    field(page, "where").fill("area > 100")
    field(page, "use:rooms").hover()
    page.mouse.down()
    expect(page.locator("#size")).to_contain_text("The filter keeps")
    page.mouse.up()
    expect(page.locator("#count")).to_have_text("from 1 column")


def test_a_home_belongs_to_its_tab_even_if_no_answer_ever_came(page, address):
    def has_home():
        expect(field(page, "x:area")).to_have_value("120")
        expect(page.locator("#figure")).to_have_text("133.48")

    press(page, "House prices")
    fit_plain(page)
    visit(page, "value")
    server = SlowServer(page)
    field(page, "x:area").fill("120")
    field(page, "x:rooms").fill("4")
    go_round(page, has_home)

    server.held.clear()
    rejects = page.locator("[id^=reject-][data-add]").all()[:2]
    rows = [button.get_attribute("id").removeprefix("reject-") for button in rejects]
    for button in rejects:
        button.click()
    server.answer_all()
    expect(field(page, "reject")).to_have_value(",".join(rows))

    second = page.context.new_page()
    second.goto(page.url)
    press(second, "Clear the form")
    expect(field(second, "x:area")).to_have_value("")
    expect(field(second, "reject")).to_have_value("")
    field(second, "x:area").fill("60")
    expect(second.locator("#reasons")).to_contain_text("60")
    page.reload()
    has_home()
    second.goto(page.url)  # a pasted address counts, and the bare one loses nothing
    second.goto(address)
    expect(field(second, "x:area")).to_have_value("120")

    visit(page, "data")
    page.get_by_text("Use another file").click()
    press(page, "Advertising")
    expect(page.locator("#size")).to_contain_text("advertising")
    page.get_by_text("Use another file").click()
    page.get_by_role("link", name="houses.csv").click()
    has_home()


def test_a_study_outlasts_a_reload_before_its_page_s_script_ran(page):
    press(page, "House prices")
    fit_plain(page)
    visit(page, "market")
    page.wait_for_load_state()
    page.route("**/page.js*", lambda route: route.fulfill(content_type="text/javascript"), times=1)
    press(page, "Make the study")
    expect(page.locator("#study table")).to_be_visible()
    page.reload()
    expect(page.locator("#study table")).to_be_visible()


def test_back_undoes_nothing_that_was_typed_on_a_later_step(page):
    press(page, "House prices")
    fit_plain(page)
    visit(page, "market")
    field(page, "by").select_option("rooms")
    press(page, "Make the study")
    go_round(page, lambda: expect(page.locator("#study thead")).to_contain_text("rooms"))
    assert downloaded(page, "#study a").decode("utf-8-sig").startswith("group,sales,")
    visit(page, "value")
    SlowServer(page)
    field(page, "x:area").fill("77")
    page.go_back()
    expect(page.locator("#study table")).to_be_visible()
    visit(page, "value")
    expect(field(page, "x:area")).to_have_value("77")


def test_a_plan_and_a_span_outlast_a_failed_fit_and_a_new_one(page):
    def has_plan():
        for name, text in typed.items():
            expect(field(page, name)).to_have_value(text)
        expect(page.locator("#best .equation")).to_contain_text("3,000")

    weeks = pl.read_csv(fitline.examples_folder() / "weekly_simulated.csv")[:60]
    upload(page, "#file", "weeks.csv", weeks.write_csv().encode())
    fit_plain(page)
    visit(page, "plan")
    server = SlowServer(page)
    page.get_by_text("Known returns").click()
    typed = {"x:tv": "100", "x:search": "50", "x:print": "20", "periods": "13", "budget": "3000"}
    typed |= {"roi_least:search": "1", "roi_most:search": "4", "roi_least:tv": "2"}
    for name, text in (typed | {"roi_most:tv": "1"}).items():
        field(page, name).fill(text)
    field(page, "ask").select_option("margin")
    expect(field(page, "margin")).to_be_visible()
    expect(field(page, "margin")).to_have_value("")
    field(page, "ask").select_option("budget")
    server.answer_all()
    expect(page.locator("#result .facts")).to_contain_text("2,210")  # 13 periods of 170

    press(page, "Fit a channel model")
    expect(page.locator("#failure")).to_contain_text("“Known returns” needs")
    has_plan()
    field(page, "roi_most:tv").fill("3")
    expect(page.locator("#failure")).to_be_empty()
    press(page, "Fit a channel model")
    expect(page.locator("#in-use")).to_contain_text("Channel model")
    has_plan()

    visit(page, "returns")
    whole, server = page.inner_text("#returns table"), SlowServer(page)
    field(page, "start").fill(start := weeks[30, 0])
    go_round(page, lambda: expect(field(page, "start")).to_have_value(start))
    assert page.inner_text("#returns table") != whole
    server.held.clear()
    field(page, "end").fill("soon")
    page.keyboard.press("Enter")
    server.answer_all()
    expect(page.locator("#span-problem")).to_contain_text("“Last date”")
    expect(page.locator("main img")).to_have_count(0)


def test_a_model_that_arrives_in_the_background_is_announced(browser, tmp_path):
    # This server's automatic fit waits until the file `go` exists.
    (tmp_path / "sitecustomize.py").write_text(HELD_BACK.format(go=str(go := tmp_path / "go")))
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with serving(PYTHONPATH=path) as (_process, address), opened(browser, address) as page:
        press(page, "A city's sales")
        press(page, "Fit the model")
        visit(page, "value")
        expect(page.locator("#news")).to_contain_text("Another model is being fitted")
        page.get_by_label("area", exact=True).fill("200")
        expect(page.locator("#reasons")).to_contain_text("200")
        plain = page.inner_text("#figure")
        go.touch()
        expect(page.locator("#news")).to_contain_text("The automatic model is ready")
        expect(page.locator("#news")).to_be_in_viewport()
        assert page.inner_text("#figure") == plain
        assert plain in downloaded(page, "#printable").decode()
        page.get_by_role("link", name="Switch to it").click()
        expect(page.locator("#in-use")).to_contain_text("Automatic model")
        expect(page.get_by_label("area", exact=True)).to_have_value("200")
        assert plain != page.inner_text("#figure") in downloaded(page, "#printable").decode()


def test_a_stopped_server_leaves_no_old_figure_and_a_restart_is_explained(browser):
    with serving() as (process, address), opened(browser, address, console=False) as page:
        press(page, "Advertising")
        fit_plain(page)
        visit(page, "plan")
        process.terminate()
        process.wait()
        page.get_by_label("Budget", exact=True).fill("500")
        expect(page.locator("#trouble")).to_contain_text("does not answer")
        expect(page.locator("#trouble")).to_be_in_viewport()
        expect(page.locator("#best table")).to_be_hidden()
        with serving(port=httpx.URL(address).port):
            expect(page.locator("#trouble")).to_contain_text("fitline was restarted")
            expect(page.locator("#best table")).to_be_hidden()
            page.locator("nav a[href^='/save']").click()
            expect(page.locator("main > .problem")).to_contain_text("fitline was restarted")


def test_a_phone_with_long_chinese_names(browser, address):
    names = [
        "周",
        "电视广告投放费用（含制作）",
        "搜索引擎竞价排名投放费用",
        "报纸杂志平面广告投放费用",
        "销售额",
    ]
    weeks = pl.read_csv(fitline.examples_folder() / "weekly_simulated.csv", new_columns=names)
    phone = {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True}
    phone |= {"locale": "zh-CN"}
    with opened(browser, address, console=False, **phone) as page, fitline.language("zh"):
        upload(page, "#file", "每周投放.csv", weeks.write_csv().encode("gbk"))
        fit_plain(page)
        visit(page, "plan")
        press(page, "Fit a channel model")
        expect(page.locator("#in-use")).to_contain_text(_("Channel model"))
        for step in ("plan", "returns"):
            visit(page, step)
            for name in page.locator(".bars .name, tbody th").all():
                assert name.bounding_box()["width"] > 80  # six characters to a line
            (picture := page.locator("img[alt]:visible").last).scroll_into_view_if_needed()
            expect(picture).not_to_have_js_property("naturalWidth", 0)
            assert picture.evaluate("(img) => img.clientWidth / img.naturalWidth") > 0.9

        visit(page, "learn")
        page.locator("#line").evaluate("(plot) => plot.scrollIntoView()")
        page.mouse.wheel(0, 100)
        for part in ("#line", "#contours", "#play"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.9)
        touch = page.context.new_cdp_session(page)
        for plot in ("#plane", "#contours"):
            page.locator(plot).evaluate("(plot) => plot.scrollIntoView({ block: 'center' })")
            before = page.evaluate("scrollY")
            for kind, y in (("Start", 350), ("Move", 380), ("Move", 440), ("End", None)):
                points = [{"x": 200, "y": y}] if y else []
                touch.send(
                    "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points}
                )
            page.wait_for_function(f"() => scrollY < {before} - 30")

        visit(page, "data")
        page.get_by_label(_("Use only rows where")).fill("没有这列 > 1")
        page.keyboard.press("Enter")
        expect(page.locator("#unseen")).to_contain_text("没有这列")
        expect(page.locator("#unseen")).to_be_in_viewport()
        press(page, "Fit the model")
        expect(page.locator("#choices-problem")).to_be_in_viewport()


@contextmanager
def proxied(folder, address):
    """nginx on loopback, with the manual's own `location` block. Gives the address that it has."""
    nginx, manual = program("nginx"), Path(__file__).parents[1] / "docs" / "web.md"
    location = re.search(r"```nginx\n(.*?)```", manual.read_text(), re.S)[1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{port};
                {location.replace("http://127.0.0.1:8642", address)}
            }}
        }}""")
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def test_the_token_mode_behind_a_reverse_proxy(browser, tmp_path, houses):
    token = "a-token-for-the-tests"
    with serving(FITLINE_TOKEN=token) as (_process, inner), proxied(tmp_path, inner) as address:
        with httpx.Client(base_url=address, trust_env=False) as api:
            assert api.get("/api/health").status_code == 401
            api.headers.update({"authorization": f"Bearer {token}", "host": "homes.example"})
            assert api.get("/api/health").status_code == 204
            foreign = {"origin": "http://other.example"}
            assert api.get("/api/health", headers=foreign).status_code == 403
        with opened(browser, address, console=False) as page:
            expect(page.locator("body")).to_contain_text("?token=TOKEN")
            page.goto(f"{address}/?token={token}")
            assert page.url == f"{address}/data"
            upload(page, "#file", "houses.csv", houses.read_bytes() + b"\n" * 2_000_000)
            fit_plain(page)
            visit(page, "value")
            value_the_home(page)
            visit(page, "save")
            expect(page.locator("pre").last).to_contain_text(f"curl {address}/api/predict")
