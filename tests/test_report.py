"""What the report says, read back from its HTML."""

import re
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fontTools.ttLib import TTFont

import fitline
from fitline.report import report


class Read(HTMLParser):
    """A page's tags, addresses, and text by section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.sections, self.section = set(), [], {}, "head"
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "section":
            self.section = dict(attributes)["id"]

    def handle_data(self, text):
        if text.strip():
            self.sections.setdefault(self.section, []).append(text.strip())

    def text(self, section):
        return " | ".join(self.sections[section])


def test_the_command_writes_one_page_with_the_lessons_figures(cli, houses, tmp_path):
    fitline.fit(houses, "price").save(model := tmp_path / "model.json")
    done = cli("report", houses, "--model", model, "-o", tmp_path / "report.html")
    assert done.returncode == 0, done.stderr
    html = (tmp_path / "report.html").read_text("utf-8")
    page, peer = Read(html), smf.ols("price ~ area + rooms", pd.read_csv(houses)).fit()
    assert list(page.sections) == [
        *(
            "head",
            "equation",
            "error",
            "worth",
            "left-out",
            "cautions",
            "ratios",
            "pictures",
            "tables",
        )
    ]
    assert "price = 11.967 + 0.53489 × area + 14.332 × rooms" in page.text("equation")
    assert f"±{np.sqrt(peer.scale):.2f}" in page.text("error")
    assert f"within {np.sort(abs(peer.resid))[7]:.4g} of the actual" in page.text("error")
    low, high = 2 * peer.conf_int().loc["rooms"]
    assert f"rooms | 1 | 3 | +28.66 | {low:+.2f} to {high:+.2f} | +14.33" in page.text("worth")
    assert "may be chance" in page.text("worth")
    assert "too few to rely on" in page.text("ratios")
    assert len(page.addresses) == 5
    assert all(address.startswith("data:image/") for address in page.addresses)
    assert "houses.csv" in html
    assert str(houses.parent) not in html


def test_names_and_values_from_the_data_stay_text(homes):
    frame = homes[["area", "district", "price"]].replace("east", "<img src=x onerror=a()>")
    frame.columns = ['"><script>a()</script>', "{{ 7 * 7 }} $_$", "</title><iframe>"]
    page = Read(report(fitline.fit(frame, frame.columns[-1]), frame, name="<script>.csv"))
    assert not page.tags & {"script", "iframe"}
    assert "x" not in page.addresses
    assert '"><script>a()</script>' in page.sections["worth"]
    assert "{{ 7 * 7 }} $_$[<img src=x onerror=a()>]" in page.sections["tables"]


def test_it_says_what_was_left_out_and_what_to_be_careful_of(homes):
    frame = homes[["area", "price"]].assign(shop="one")
    frame.loc[2, "price"] = np.nan
    frame.loc[6, ["area", "price"]] = 400, 10
    page = Read(report(fitline.fit(frame, "price"), frame, ratios=False))
    assert "no value for the target 'price' (data row 3)" in page.text("left-out")
    assert "'shop': it is the same in every row" in page.text("left-out")
    assert "move the fit a long way: 7." in page.text("cautions")
    assert "ratios" not in page.sections


def test_errors_and_the_ratio_study_come_from_the_test_rows(homes):
    model = fitline.fit(homes, "price", features=["area", "age"], test_size=0.25)
    page = Read(report(model, homes))
    test = np.random.RandomState(0).permutation(400)[:100]
    estimates = smf.ols("price ~ area + age", homes.drop(test)).fit().predict(homes.loc[test])
    misses = np.sort(abs(estimates - homes.price[test]))
    assert f"nine in ten are within {misses[89]:.2f}" in page.text("error")
    assert f"All | 100 | {np.median(estimates / homes.price[test]):.3f}" in page.text("ratios")


def test_errors_that_grow_and_other_data_are_pointed_out():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 600)
    y = x * rng.normal(5, 1, 600)
    cautions = Read(report(fitline.fit(x, y), x[:300], y[:300])).text("cautions")
    assert re.search(r"Errors are [23]\.\d times as large", cautions)
    assert "not the rows that the model was fitted on" in cautions


def test_a_page_is_not_written_under_another_types_name(cli, houses, tmp_path):
    done = cli("report", houses, "--model", "model.json", "-o", "report.pdf", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "Use .html" in done.stderr


def test_data_without_the_models_columns_is_refused(houses, homes):
    with pytest.raises(fitline.FitlineError, match="no column 'rooms'"):
        report(fitline.fit(houses, "price"), homes)


def test_a_page_carries_the_chinese_characters_that_it_uses(houses):
    frame = pd.read_csv(houses).set_axis(["面积", "房间数", "价格"], axis=1)
    html = report(fitline.fit(frame, "价格", features=["面积"]), frame)
    font = TTFont(BytesIO(b64decode(re.search(r"font/woff;base64,([^)]+)", html)[1])))
    assert set(map(chr, font.getBestCmap())) == set("面积价格")


def test_large_amounts_have_separators_and_years_do_not():
    data = {"year": [1990, 2001, 2012, 2020], "price": [400_000, 650_000, 700_000, 1_220_500]}
    html = str(report(fitline.fit(data, "price"), data))
    assert ">1,220,500<" in html and ">2020<" in html
