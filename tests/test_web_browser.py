"""The whole path, in headless Chromium against a real server."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving

import fitline
from fitline.messages import _

QUIET = [
    *("--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]
PATIENCE = 60_000  # milliseconds
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing = pytest.fail if os.environ.get("FITLINE_REQUIRE_ALL") else pytest.skip
        missing("the browser tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def address(browser):
    with serving("--max-upload", 1) as (_process, found):
        yield found


@pytest.fixture
def page(browser, address):
    """Fails a test that logs an error, opens a dialog or asks any other server for anything."""
    faults = []

    def only_this_server(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context() as context:
        context.route(lambda url: not url.startswith(address), only_this_server)
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        yield page
    assert faults == []


def press(page, text):
    page.get_by_role("button", name=_(text)).click()


def visit(page, step):
    page.locator(f"nav a[href='/{step}']").click()
    page.wait_for_url(f"**/{step}")
    unlabelled = """[...document.querySelectorAll("input, select")]
        .filter((field) => !field.labels.length && !field.ariaLabel).map((field) => field.id)"""
    assert page.evaluate(unlabelled) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def fit_plain(page):
    press(page, "Fit the model")
    with page.expect_navigation():
        page.locator("button[value=plain]").click()
    expect(page.locator("button[value=plain]")).to_have_attribute("aria-pressed", "true")


def upload(page, field, name, content):
    page.set_input_files(field, {"name": name, "mimeType": "text/csv", "buffer": content})


def downloaded(page, selector):
    with page.expect_download() as download:
        page.locator(selector).click()
    return download.value.path().read_bytes()


def value_the_home(page):
    page.get_by_label("area", exact=True).fill("120")
    page.get_by_label("rooms", exact=True).fill("4")
    expect(page.locator("#figure")).to_have_text("133.48")


@pytest.mark.parametrize(("lang", "link", "width"), [("en", "English", 1280), ("zh", "中文", 390)])
def test_the_whole_path(page, address, lang, link, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_role("link", name=link).click()
    with fitline.language(lang):
        expect(page.locator("h1")).to_have_text(_("Get an answer from your table"))
        assert page.locator("h1").inner_text().isascii() == (lang == "en")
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
        assert "133.48" in downloaded(page, "[formaction]").decode()
        upload(page, "#homes", "homes.csv", b"area,rooms\n120,4\n")
        assert b"120,4,133.479" in downloaded(page, "[href='/value/predictions']")

        visit(page, "learn")
        turn_the_plane(page)
        play_the_descent(page)

        visit(page, "save")
        expect(page.locator("#command")).to_contain_text("fitline fit houses.csv --target price")
        assert f'lang="{lang}' in downloaded(page, "[href='/save/report']").decode()
        saved = downloaded(page, "[href='/save/model']")

        visit(page, "data")
        page.get_by_text(_("Use another file")).click()
        press(page, "Advertising")
        expect(page.get_by_label(_("Column to predict"))).to_have_value("sales")
        fit_plain(page)
        visit(page, "plan")
        plan_a_budget(page)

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
    expect(page.locator("#best .facts")).to_contain_text(figure.inner_text())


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
    expect(page.get_by_label(script)).to_be_checked()
    fit_plain(page)
    for step in ("model", "value", "plan", "learn", "save"):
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
    for selector in (".toolbar button", "button[value=plain]", ".title a"):
        tab_to(selector)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    tab_to("[name='x:area']")
    page.keyboard.type("128.15\n")
    expect(page.locator("#figure")).to_have_text("120.05")


def test_too_large_a_file_is_refused_before_it_is_sent(page):
    upload(page, "#file", "large.csv", b"1" * 1_000_001)
    expect(page.locator("#file-problem")).to_contain_text("limit of 1 MB")
