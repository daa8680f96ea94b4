"""Pictures of a large file against its fit, and the GIF against Matplotlib's own animation."""

from functools import partial

import numpy as np
import polars as pl
from harness import FITLINE, SEED, alone, compare, process, row, scratch, timed
from matplotlib.animation import FuncAnimation, PillowWriter
from PIL import Image

import fitline
from fitline import plots
from fitline.report import report

ROWS = 5_000_000


def simulated(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(SEED)
    x, district = rng.uniform(20, 200, (rows, 4)).round(1), rng.integers(0, 8, rows)
    y = x @ [3, -1, 0.5, 0] + 20 * district + rng.normal(0, 30, rows)
    frame = pl.DataFrame(x, ["area", "age", "garden", "distance"])
    return frame.with_columns(district="d" + pl.Series(district).cast(pl.String), y=y.round(2))


def large_file() -> None:
    data, model, out = (scratch() / f"pictures.{end}" for end in ("csv", "json", "png"))
    if not data.exists():
        simulated(ROWS).write_csv(data)
    for method, kinds in (
        ("ols", ("fit", "residuals")),
        ("gd", ("descent",)),
    ):
        fit = partial(
            process, FITLINE, "fit", data, "--target", "y", "--method", method, "-o", model
        )
        allowed = 2 * timed(fit).seconds + 2
        for kind in kinds:
            file = out.with_suffix(".gif") if kind == "descent" else out
            drawn = timed(
                partial(process, FITLINE, "plot", kind, data, "--model", model, "-o", file)
            )
            memory = f"{drawn.answer.megabytes:.0f} MB"
            row(
                f"`{kind}` picture, 5M rows",
                "command line",
                drawn.seconds,
                "twice its fit, plus 2 s",
                allowed,
                1,
                memory,
            )


def small_table() -> None:
    frame, file = simulated(200), scratch() / "descent.gif"
    learner = fitline.fit(
        frame, "y", features=["area"], method="gd", learning_rate=0.02, iterations=300
    )

    def ours() -> int:
        plots.descent(learner, frame).save(file)
        return Image.open(file).n_frames

    def plain() -> int:
        scene = plots.descent(learner, frame)
        scene.figure.draw_without_rendering()
        scene.figure.set_layout_engine("none")  # or the peer would lay out every frame
        FuncAnimation(scene.figure, scene.show_frame, 50).save(file, PillowWriter(fps=8))
        return Image.open(file).n_frames

    compare(
        "50-frame descent GIF",
        "library",
        ours,
        {"FuncAnimation": plain},
        goal=2,
        answers="{} and {} frames".format,
    )
    model = fitline.fit(frame, "y")
    alone(
        "`fit` picture, 200 rows, 5 panels",
        "library",
        lambda: plots.render(plots.fit(model, frame)),
    )
    alone("Report, 200 rows", "library", lambda: report(model, frame))


def main() -> None:
    small_table()
    large_file()


if __name__ == "__main__":
    main()
