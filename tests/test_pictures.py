"""What the pictures draw, checked on their artists against NumPy and statsmodels."""

import base64
import math
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import combinations
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from PIL import Image
from scipy.sparse import csr_array

import fitline
from fitline import FitlineError, plots
from fitline.plots import scenes
from fitline.plots.kinds import KINDS

ADVERTISING = Path(__file__).parents[1] / "examples" / "advertising_simulated.csv"
DESCENT = {"method": "gd", "scale": "minmax", "learning_rate": 0.25, "iterations": 300}
AWKWARD = ["微信 $\\frac{$ 臺灣", "_weibo$_{x}$", "a very long name " * 6, "销售额<b>"]
MEDIA_KINDS = (
    *("response", "carryover", "returns", "waterfall"),
    *("contributions", "timeline", "backtest"),
)


@pytest.fixture(scope="module")
def sales(houses):
    return pd.read_csv(houses)


@pytest.fixture(scope="module")
def spend():
    return pd.read_csv(ADVERTISING)


@pytest.fixture(scope="module")
def learner():
    return fitline.fit(ADVERTISING, "sales", features=["wechat"], init=(1, -0.5), **DESCENT)


def artist(ax, label):
    (found,) = [child for child in ax.get_children() if child.get_label() == label]
    return found


def points(ax, label="Observed"):
    return np.asarray(artist(ax, label).get_offsets())


def scaled(frame):
    return (frame - frame.min()) / (frame.max() - frame.min())


def by_hand(x, y, start, rate=0.25, steps=300):
    rows, path = sm.add_constant(np.asarray(x)), [np.array(start, float)]
    for _ in range(steps):
        path.append(path[-1] - rate * rows.T @ (rows @ path[-1] - np.asarray(y)) / len(y))
    return np.array(path), np.mean((np.array(path) @ rows.T - np.asarray(y)) ** 2, axis=1) / 2


def test_correlation_shows_each_value_using_the_rows_that_have_both(spend):
    frame = spend.assign(weibo=spend.weibo.mask(spend.index % 7 == 0), others=spend.others + 1e9)
    ax = plots.correlation(frame).axes[0]
    assert_allclose(ax.images[0].get_array(), frame.corr(), atol=1e-7)
    assert [t.get_text() for t in ax.get_yticklabels()] == list(frame)
    shown = [float(t.get_text().replace("−", "-")) for t in ax.texts]
    assert_allclose(shown, frame.corr().to_numpy().ravel(), atol=0.005)


def test_pairs_keeps_training_and_test_rows_apart(spend):
    model = fitline.fit(spend, "sales", test_size=0.2)
    test = np.sort(np.random.RandomState(0).permutation(200)[:40])
    for figure in (plots.pairs(spend, model=model), plots.pairs(spend, "sales", test_size=0.2)):
        for ax, name in zip(figure.axes, ["wechat", "weibo", "others"], strict=True):
            assert_allclose(points(ax, "Test rows"), spend.loc[test, [name, "sales"]])
            assert_allclose(points(ax, "Training rows"), spend.drop(test)[[name, "sales"]])


def test_no_row_of_other_data_is_called_a_test_row(spend):
    model = fitline.fit(spend, "sales", test_size=0.2)
    figure = plots.pairs(spend.assign(sales=spend.sales + 1), model=model)
    assert len(points(figure.axes[0])) == 200


def test_fit_draws_the_sales_the_line_its_bands_and_new_predictions(sales):
    model = fitline.fit(sales, "price", features=["area"])
    ax = plots.fit(model, sales, new=[128.15, 45, 141.43], level=0.9).axes[0]
    assert_allclose(points(ax), sales[["area", "price"]])
    assert_allclose(points(ax, "New predictions")[:, 1], [120.05, 45.67, 131.93], atol=0.005)
    x, y = artist(ax, "Fit").get_data()
    assert (x[0], x[-1]) == (45, 141.43)
    assert_allclose(y, 5.410840339418002 + 0.8945605120044221 * x)
    peer = smf.ols("price ~ area", sales).fit().get_prediction(pd.DataFrame({"area": x}))
    for name, new_row in (("prediction", True), ("confidence", False)):
        outline = artist(ax, f"90% {name} interval").get_paths()[0].vertices
        ends = [
            (outline[outline[:, 0] == v, 1].min(), outline[outline[:, 0] == v, 1].max()) for v in x
        ]
        assert_allclose(ends, peer.conf_int(obs=new_row, alpha=0.1))


def test_fit_holds_other_features_typical_and_adjusts_the_points(sales):
    ax = plots.fit(fitline.fit(sales, "price"), sales).axes[0]
    x, y = artist(ax, "Fit").get_data()
    assert_allclose(y, 11.96729093053445 + 0.5348859949724712 * x + 14.331503777673714 * 2)
    assert_allclose(points(ax)[:, 1], sales.price - 14.331503777673714 * (sales.rooms - 2))


def test_fit_draws_a_category_level_by_level(homes):
    ax = plots.fit(fitline.fit(homes, "price", features=["district"]), homes).axes[0]
    levels = [label.get_text() for label in ax.get_xticklabels()]
    heights = [segment[0, 1] for segment in artist(ax, "Fit").get_segments()]
    assert_allclose(heights, homes.groupby("district").price.mean()[levels])


@pytest.mark.parametrize("style", ["surface", "wireframe"])
def test_surface_is_the_fitted_plane_from_the_angle_asked(sales, style):
    model = fitline.fit(sales, "price")
    scene = scenes.plane(model, sales)
    plane = 11.96729093053445 + np.add.outer(
        14.331503777673714 * scene.grid_y, 0.5348859949724712 * scene.grid_x
    )
    assert_allclose(scene.grid_z, plane)
    ax, bar = plots.surface(model, sales, style=style, elev=10, azim=40).axes
    assert (ax.elev, ax.azim) == (10, 40)
    assert_allclose(bar.get_ylim(), [plane.min(), plane.max()])
    assert_allclose(np.transpose(artist(ax, "Observed")._offsets3d), sales)
    fitted = smf.ols("price ~ area + rooms", sales).fit().fittedvalues
    assert_allclose(artist(ax, "Predicted")._offsets3d[2], fitted)


@pytest.mark.parametrize("style", ["surface", "wireframe", "scatter"])
def test_any_function_or_points_draw_in_three_dimensions(style):
    x, y = np.random.default_rng(0).uniform(size=(2, 30))
    cases = [
        (((0, 1), (0, 3), lambda x, y: 2 * x + y), (0, 5)),
        (((-5, 5), (-5, 5), lambda x, y: math.sin(math.hypot(x, y))), (-1, 1)),
        ((x, y, x - y), ((x - y).min(), (x - y).max())),
    ]
    for arguments, heights in cases:
        assert_allclose(plots.xyz(*arguments, style=style).axes[1].get_ylim(), heights, atol=0.01)


def test_residuals_agree_with_statsmodels(homes):
    model = fitline.fit(homes, "price", features=["area", "age", "district"])
    peer = smf.ols("price ~ area + age + district", homes).fit()
    pull = peer.get_influence()
    first, normal, scale, leverage = plots.residuals(model, homes).axes
    student = pull.resid_studentized_internal
    assert_allclose(points(first), np.column_stack([peer.fittedvalues, peer.resid]), atol=1e-9)
    assert_allclose(normal.collections[0].get_offsets()[:, 1], np.sort(student), atol=1e-9)
    assert_allclose(scale.collections[0].get_offsets()[:, 1], np.abs(student) ** 0.5, atol=1e-9)
    assert_allclose(leverage.collections[0].get_offsets()[:, 0], pull.hat_matrix_diag)
    strongest = np.argsort(-pull.cooks_distance[0])[:5] + 1
    assert {int(text.get_text()) for text in leverage.texts} == set(strongest)


def test_a_large_file_is_sampled_throughout_yet_its_influential_row_is_named(tmp_path):
    import polars as pl

    x = np.linspace(0, 1, 600_000)
    y = x + np.random.default_rng(0).normal(size=len(x))
    x[555_555], y[555_555] = 30, -400
    pl.DataFrame({"x": x, "y": y}).write_parquet(path := tmp_path / "large.parquet")
    figure = plots.residuals(model := fitline.fit(path, "y"), path)
    assert "A random sample of 5,000 of the 600,000 rows." in figure.description
    assert "555556" in [text.get_text() for text in figure.axes[3].texts]
    drawn = points(plots.fit(model, path).axes[0])
    assert_allclose(np.histogram(drawn[:, 0], 5, (0, 1))[0], 1000, atol=120)
    assert_allclose(drawn, points(plots.fit(model, x, y).axes[0]))  # whatever the batches


@settings(max_examples=15)
@given(seed=st.integers(0, 999), count=st.integers(8, 300), gaps=st.floats(0, 0.4))
def test_a_sample_holds_exactly_the_rows_with_a_target(seed, count, gaps):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, count))
    y[4:][rng.random(count - 4) < gaps] = np.nan
    sample = plots.sample_for(fitline.fit(x, y), x, y)
    assert sample.fitted
    assert_allclose(sample.indices, np.flatnonzero(~np.isnan(y)))
    assert_allclose(sample.target, y[~np.isnan(y)])


def test_coefficients_are_steps_in_the_datas_units_with_intervals(sales):
    ax = plots.coefficients(fitline.fit(sales, "price")).axes[0]
    peer = smf.ols("price ~ rooms + area", sales).fit()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["rooms  +1", "area  +20"]
    lines, dots = ax.collections
    assert_allclose(dots.get_offsets()[:, 0], peer.params[1:] * [1, 20])
    assert_allclose(
        np.array(lines.get_segments())[..., 0], peer.conf_int().values[1:] * [[1], [20]]
    )


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_a_curve_is_one_effect_of_its_column(homes, errors):
    ax = plots.coefficients(
        fitline.fit(homes, formula="price ~ poly(area, 2)", errors=errors)
    ).axes[0]
    (label,) = ax.get_yticklabels()
    low, high = map(float, label.get_text().removeprefix("area: ").split(" → "))
    peer = smf.ols("price ~ area + I(area ** 2)", homes)
    peer = peer.fit(cov_type="HC3" if errors == "hc3" else "nonrobust", use_t=True)
    contrast = peer.t_test([0, high - low, high**2 - low**2])
    assert_allclose(ax.collections[0].get_segments()[0][:, 0], contrast.conf_int()[0], rtol=1e-4)


def test_an_automatic_model_is_drawn_by_original_column(homes):
    model = fitline.fit(homes, "price", features=["area", "age", "district"], auto=True)
    labels = [text.get_text() for text in plots.coefficients(model).axes[0].get_yticklabels()]
    assert sorted(label.split(":")[0] for label in labels) == ["age", "area", "district"]
    assert plots.residuals(model, homes).axes[3].get_title("left") == "Distribution of residuals"


def test_path_runs_from_nothing_to_least_squares_and_marks_the_choice(spend):
    model = fitline.fit(spend, "sales", method="lasso")
    left, right = plots.path(model).axes
    _alphas, effect = artist(left, "wechat").get_data()
    slope = smf.ols("sales ~ wechat + weibo + others", spend).fit().params["wechat"]
    assert_allclose(effect[[0, -1]], [0, slope * spend.wechat.std(ddof=0)], atol=0.02)
    alphas, errors = right.lines[0].get_data()
    assert right.lines[1].get_xdata()[0] == pytest.approx(alphas[np.argmin(errors)])


def test_loss_weights_and_contour_follow_the_lessons_descent(learner, spend):
    x, y = scaled(spend.wechat), scaled(spend.sales)
    path, losses = by_hand(x, y, (1, -0.5))
    assert_allclose(artist(plots.loss(learner).axes[0], "Loss").get_ydata(), losses)
    ax = plots.weights(learner).axes[0]
    assert_allclose([artist(ax, name).get_ydata() for name in ("Bias b", "wechat")], path.T)
    ax = plots.contour(learner).axes[0]
    assert_allclose(artist(ax, "Descent").get_xydata(), path[:, ::-1])
    assert_allclose(points(ax, "Optimum")[0], np.polyfit(x, y, 1))


def test_contours_hold_the_other_weights_at_their_optimum(spend):
    scene = scenes.landscape(fitline.fit(spend, "sales", **DESCENT), ["others", "wechat"])
    rows = scaled(spend)
    best = smf.ols("sales ~ wechat + weibo + others", rows).fit().params
    for across, along in ((0, 0), (70, 13)):
        line = scene.grid_x[across] * rows.others + scene.grid_y[along] * rows.wechat
        misses = line + best["Intercept"] + best["weibo"] * rows.weibo - rows.sales
        assert scene.loss[along, across] == pytest.approx(np.mean(misses**2) / 2)


def test_descent_moves_the_line_and_plays_in_a_notebook(learner, spend):
    animation = plots.descent(learner, spend, frames=12)
    path, losses = by_hand(scaled(spend.wechat), scaled(spend.sales), (1, -0.5))
    steps = animation.scene.frames
    assert (steps[0], steps[-1], len(set(steps))) == (0, 300, 12)
    line, way, title = animation.show_frame(5)
    bias, weight = path[steps[5]]
    ends = spend.sales.min() + np.ptp(spend.sales) * np.array([bias, bias + weight])
    assert_allclose(line.get_ydata()[[0, -1]], ends)
    assert len(way.get_xdata()) == steps[5] + 1
    assert title.get_text() == f"Step {steps[5]}, loss {losses[steps[5]]:.4g}"
    gif = Image.open(BytesIO(base64.b64decode(animation._repr_html_().split(",")[1].split('"')[0])))
    assert gif.n_frames == 12
    gif.seek(11)
    still = Image.open(BytesIO(plots.render(animation, "png", dpi=100)))
    difference = np.asarray(gif.convert("RGB"), float) - np.asarray(still.convert("RGB"))
    assert np.abs(difference).mean() < 3  # of 255


def labels_of(figure):
    """The texts that are drawn upright, with their boxes."""
    drawn, draw = {}, Text.draw

    def noting(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text() and text.get_rotation() % 90 == 0:
            drawn[text] = Text.get_window_extent(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        patch.setattr(Text, "draw", noting)
        figure.canvas.draw()
    return drawn


@pytest.fixture(scope="module")
def awkward_market():
    frame = pd.read_csv(ADVERTISING.with_name("weekly_simulated.csv"), index_col="week")
    frame = (
        frame[["tv", "search", "print", "sales"]].set_axis(AWKWARD, axis=1) * 1e5
    ).reset_index()
    return fitline.fit(frame, AWKWARD[-1], channels=AWKWARD[:-1]), frame


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_names_stay_text_and_no_label_is_cut_or_covered(kind, spend, request):
    if kind in MEDIA_KINDS:
        model, frame = request.getfixturevalue("awkward_market")
    else:
        frame = spend.set_axis(AWKWARD, axis=1) * 1e5
        model = fitline.fit(frame, AWKWARD[-1], method=KINDS[kind].method, test_size=0.2)
    before = dict(mpl.rcParams.copy().find_all("^(?!backend$)"))
    with warnings.catch_warnings(), fitline.language("zh" if len(kind) % 2 else "en"):
        warnings.simplefilter("error")  # Matplotlib warns of a missing glyph
        picture = plots.draw(kind, model, frame)
        figure = picture.figure
        labels = labels_of(figure)
    assert dict(mpl.rcParams.copy().find_all("^(?!backend$)")) == before
    named = AWKWARD[-1] if kind in ("timeline", "backtest") else "微信 $\\frac{$"
    assert kind in ("loss", "residuals") or any(named in text.get_text() for text in labels)
    if kind in ("weights", "path", "contributions"):  # legends drop names that start with "_"
        assert any("_weibo$" in text.get_text() for text in labels)
    for text, box in labels.items():
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), text
    for (one, box), (other, second) in combinations(labels.items(), 2):
        assert not box.padded(-1).overlaps(second.padded(-1)), (one, other)


def test_a_picture_goes_into_the_axes_given(sales, learner):
    model = fitline.fit(sales, "price")
    figure = Figure()
    (first, second), (third, fourth) = figure.subplots(2, 2)
    assert plots.loss(learner, ax=first) is figure
    assert len(artist(first, "Loss").get_xdata()) == 301
    assert plots.residuals(model, sales, ax=second) is figure
    assert plots.surface(model, sales, ax=third) is figure
    assert plots.descent(learner, ADVERTISING, frames=3, ax=fourth).gif().startswith(b"GIF")
    assert len(figure.axes) == 1 + 4 + 2 + 2


def test_threads_draw_the_same_bytes_and_a_notebook_gets_them(sales):
    model = fitline.fit(sales, "price", features=["area"])
    with ThreadPoolExecutor(4) as pool:
        drawn = set(pool.map(lambda _: plots.fit(model, sales)._repr_png_(), range(4)))
    assert [Image.open(BytesIO(png)).format for png in drawn] == ["PNG"]


def test_scenes_need_no_matplotlib_and_pictures_no_pyplot(houses):
    code = f"""
import sys, fitline
from fitline.plots import scenes
model = fitline.fit({str(houses)!r}, "price")
scenes.plane(model, {str(houses)!r})
assert "matplotlib" not in sys.modules
fitline.plots.render(fitline.plots.coefficients(model))
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("form", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF"), ("gif", b"GIF8")]
)
def test_each_file_type_is_written(learner, tmp_path, form, start):
    plots.save(plots.loss(learner), path := tmp_path / f"loss.{form}")
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("loss", {}, "method='gd', or draw one of: correlation, pairs, fit, residuals"),
        ("descent", {}, "method='gd'"),
        ("path", {}, "method= ridge, lasso or elasticnet"),
        ("surface", {}, "needs two numeric features, and has 1"),
        ("fit", {"features": ["aera"]}, "Did you mean 'area'"),
        ("fit", {"level": 95}, "between 0 and 1"),
        ("pie", {}, "Choose from: .*correlation"),
    ],
)
def test_an_unsuitable_picture_says_what_would_suit(sales, kind, options, message):
    with pytest.raises(FitlineError, match=message):
        plots.draw(kind, fitline.fit(sales, "price", features=["area"]), sales, **options)


def test_the_command_draws_from_a_model_or_a_target(cli, houses, tmp_path):
    fitline.fit(houses, "price").save(model := tmp_path / "model.json")
    done = cli("plot", "surface", houses, "--model", model, "--elev", 5, "-o", tmp_path / "a.png")
    assert done.returncode == 0, done.stderr
    expected = plots.render(plots.surface(fitline.load(model), houses, elev=5))
    assert (tmp_path / "a.png").read_bytes() == expected
    words = "--target", "price", "--features", "area", "--frames", 2, "-o", tmp_path / "a.gif"
    assert cli("plot", "descent", houses, *words).returncode == 0
    assert Image.open(tmp_path / "a.gif").n_frames == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit --target price -o a.bmp", "Use .png, .svg, .pdf or .gif"),
        ("fit -o a.png", "needs --model, or data and --target"),
        ("fit --target price", "-o FILE, or --show"),
        ("fit --target price --elev 3 -o a.png", "does not take --elev. These do: surface"),
        ("fit --model m.json --target price -o a.png", "--target cannot be given with it"),
    ],
)
def test_the_command_refuses_clearly_and_writes_nothing(cli, houses, tmp_path, words, message):
    done = cli("plot", *words.split(), houses, cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_a_model_fitted_on_a_sparse_matrix_is_drawn(sales):
    x = csr_array(sales[["area", "rooms"]].to_numpy())
    ax = plots.residuals(fitline.fit(x, sales.price.values), x, sales.price.values).axes[0]
    assert_allclose(points(ax)[:, 1], smf.ols("price ~ area + rooms", sales).fit().resid)
