"""The grid, page and workbook as a reviewer checks them."""

import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from serving import program

import fitline
from fitline import FitlineError
from fitline.report.valuation_page import valuation_page
from fitline.valuation.support import support

HOME = {"area": 120, "year_built": 1980, "street": "Elm", "latitude": 46.0, "longitude": 7.0}
TERMS = "area + year_built + grade + street + lake + latitude + longitude + date"


@pytest.fixture(scope="module")
def sales():
    """Simulated. The model is not told of the pool or the balcony."""
    rng, count = np.random.default_rng(0), 1200
    frame = pd.DataFrame(
        {
            "address": [f"=1+{n} Mill Lane" for n in range(count)],
            "area": rng.integers(60, 200, count),
            "year_built": rng.integers(1900, 2020, count),
            "grade": rng.integers(1, 6, count),
            "lake": (np.arange(count) < 40).astype(int),
            "street": rng.choice(["Elm", "Oak", "Ash"], count),
            "latitude": 46 + rng.normal(0, 0.02, count),
            "longitude": 7 + rng.normal(0, 0.03, count),
            "date": pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(count) % 730, "D"),
            "pool": rng.choice(["Yes", "No"], count),
            "balcony": rng.choice([0, 4, 9, np.nan], count),
        }
    )
    log_price = 11 + frame.area / 120 + frame.year_built / 900 + frame.grade / 10 + frame.lake / 4
    log_price += (frame.street == "Oak") / 10 + np.arange(count) % 730 / 7300
    return frame.assign(price=np.exp(log_price + rng.normal(0, 0.05, count)).round(-2))


@pytest.fixture(scope="module")
def valuer(sales):
    return fitline.Valuer(fitline.fit(f"log(price) ~ {TERMS}", sales), sales)


def test_only_what_is_known_of_both_homes_is_adjusted(valuer):
    result = valuer.value({"area": 120, "street": "Elm"}, choose="1-8")
    slope = valuer.model.coef[valuer.model.terms.index("area")]
    for sale in result.comparables:
        time, *rest = sale.adjustments
        assert (time, {line[0] for line in rest}) == (("date",), {"area", "street"})
        if sale.home["street"] == "elm":
            moved = sale.price * sale.index.now / sale.index.sold
            larger = 120 - sale.home["area"]
            assert sale.adjusted_price == pytest.approx(moved * np.exp(slope * larger))
    for words in ("Allowance", "Own trend", "other attribute", "assumed"):
        assert words not in valuation_page(result) + str(result)


def test_a_column_that_the_model_does_not_use_gets_a_line_of_the_appraisers(valuer, sales):
    home, rates = HOME | {"pool": "yes", "balcony": 6}, {"pool:yes": 15_000, "balcony": 500}
    result = valuer.value(home, rates=rates, choose="1-12")
    for sale in result.comparables:
        own = sales.iloc[sale.row - 1]
        assert sale.adjustments["pool",] == 15_000 * (own.pool == "No")
        assert sale.adjustments["balcony",] == np.nan_to_num(500 * (6 - own.balcony))
    assert "does not use" not in str(result) and "pool:yes +15,000" in str(result)
    with pytest.raises(FitlineError, match="no level 'heated'"):
        valuer.value(home, rates={"pool:heated": 1})
    with pytest.raises(FitlineError, match="not a plain number"):
        valuer.value(home | {"balcony": "big"}, rates=rates)


def test_comparables_keep_within_the_limits_unless_they_are_chosen(valuer, sales):
    result = valuer.value(HOME, date="2023-07-01", max_distance=2, max_months=3, comparables=20)
    north, east = sales.latitude - 46, (sales.longitude - 7) * np.cos(np.radians(46))
    within = sales.date.between("2023-04-01", "2023-07-01") & (111.2 * np.hypot(north, east) <= 2)
    assert len(result.comparables) == 20 < within.sum()
    assert all(within[sale.row - 1] for sale in result.comparables)
    assert [s.row for s in valuer.value(HOME, max_distance=0, choose=3).comparables] == [3]
    assert "within your limits" in str(valuer.value(HOME, max_distance=0))


def test_the_page_holds_what_a_reviewer_asks_for(valuer, sales):
    choices = {"choose": 1069, "reject": 7, "max_months": 18, "drop_rows": [1100, 1101]}
    result = fitline.value(valuer.model, HOME, sales, date="2023-12-01", currency="€", **choices)
    page = valuation_page(result)
    assert f"<strong>€{round(result.value, -4):,.0f}</strong>" in page
    wanted = ["Effective date: 2023-12-01.", "=1+1068 Mill Lane", "chose: 1069.", "rejected: 7."]
    assert all(text in page for text in [*wanted, "last 18 months", "1100,1101"])
    assert "1,069<" not in page


def test_flats_in_one_building_show_their_address_and_no_adjustment_for_place(sales):
    """Each flat was geocoded by itself, so those of one building differ in their coordinates."""
    flats = sales[:600].drop(columns=["address", "pool", "balcony"])
    flats = flats.assign(house_number=flats.index % 20 + 1, flat_number=flats.index // 20 + 1)
    flats["price"] *= np.exp(10 * (flats.latitude - 46))
    model = fitline.fit(flats, "price", auto=True, homes=True)
    same = flats.index[(flats.street == "Elm") & (flats.house_number == 4)][:2] + 1
    home = HOME | {"house_number": 4, "flat_number": 99}
    result = fitline.value(model, home, flats, choose=[*same, 1])
    place = [sale.adjustments[result.lines.of("latitude")] for sale in result.comparables]
    assert place[:2] == [0, 0] and place[2] != 0
    assert result.name == "99, 4 Elm"
    assert f"{flats.flat_number[same[0] - 1]}, 4 Elm" in valuation_page(result)


def test_the_sales_behind_each_rate_are_counted(valuer, sales):
    rows = support(valuer.value(HOME | {"lake": 1}, choose="41-52"))
    counted = {name: count for name, _rate, count in rows}
    assert (counted["area"], counted["lake"]) == ("1,200", "1 (40); 0 (1,160)")
    assert f"Oak ({(sales.street == 'Oak').sum()})" in counted["street"]


def test_a_mistyped_year_gets_no_wild_value(valuer, sales):
    with pytest.raises(FitlineError, match="year_built is 19500, far outside"):
        valuer.value(HOME | {"year_built": 19500})
    assert "outside_range:area" in valuer.value(HOME | {"area": 500}).flags
    model = fitline.fit(
        sales[:300], "price", features=["area", "year_built"], auto=True, homes=True
    )
    roll = fitline.value_roll(model, pd.DataFrame({"area": 120, "year_built": [19500, None]}))
    assert roll.value[0] == roll.value[1] and "mistyped:year_built" in roll.flags[0]


def rows_of(path, **options):
    sheet = openpyxl.load_workbook(path, **options).active
    return sheet, {str(row[0].value): row for row in sheet.iter_rows()}


def test_the_workbooks_formulas_follow_a_changed_size_and_rate(valuer, tmp_path):
    soffice = program("soffice", "libreoffice")
    home, rates = HOME | {"pool": "Yes", "balcony": 6}, {"pool:yes": "2%", "balcony": 500}
    result = valuer.value(home, rates=rates, choose="1-6")
    result.save(tmp_path / "grid.xlsx")
    sheet, rows = rows_of(tmp_path / "grid.xlsx")
    assert (rows["address"][3].value, rows["address"][3].data_type) == ("=1+0 Mill Lane", "s")
    sheet.parent.save(tmp_path / "same.xlsx")  # without the stored results
    rows["  area"][1].value, rows["  area"][2].value = 9000, 130
    sheet.parent.save(tmp_path / "changed.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    words = [
        soffice,
        profile,
        "--convert-to",
        "xlsx",
        "--outdir",
        "out",
        "same.xlsx",
        "changed.xlsx",
    ]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    for name in ("grid", "out/same"):
        rows = rows_of(tmp_path / f"{name}.xlsx", data_only=True)[1]
        indicated = rows["Value indicated by the sales"][2].value
        assert indicated == pytest.approx(result.indicated_value)
    rows = rows_of(tmp_path / "out/changed.xlsx", data_only=True)[1]
    for sale, cell in zip(result.comparables, rows["Adjusted price"][3:], strict=True):
        others = sale.adjusted_price - sale.adjustments["area",]
        assert cell.value == pytest.approx(others + 9000 * (130 - sale.home["area"]))


def test_a_workbook_needs_sales(valuer, tmp_path):
    with pytest.raises(FitlineError, match="needs comparable sales"):
        fitline.value(valuer.model, HOME).save(tmp_path / "grid.xlsx")
    assert not list(tmp_path.iterdir())
