"""Predicting, intervals, evaluating, updating, saving and loading, on simulated data."""

import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
import statsmodels.api as sm
from harness import FITLINE, SEED, alone, compare, digits, process, scratch
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fitline
import fitline.sklearn

SCRIPT = """
import sys, joblib, pandas as pd
frame = pd.read_csv(sys.argv[2])
frame.assign(prediction=joblib.load(sys.argv[1]).predict(frame)).to_csv(sys.argv[3], index=False)
"""
rng = np.random.default_rng(SEED)


def arrays():
    x = rng.normal(5, 2, (1_000_000, 10))
    y = x @ rng.normal(size=10) + rng.normal(size=len(x))
    model, peer = fitline.fit(x, y), LinearRegression().fit(x, y)
    estimator = fitline.sklearn.LinearRegression().fit(x, y)
    for work, rows, goal in (("predict one row", x[:1], 2), ("predict 1,000,000 × 10", x, 1)):
        peers = {"scikit-learn": partial(peer.predict, rows)}
        compare(work, "library", partial(model.predict, rows), peers, goal=goal)
        compare(work, "fitline.sklearn", partial(estimator.predict, rows), peers, goal=goal)

    fitted = sm.OLS(y, sm.add_constant(x)).fit()

    def their_upper(rows):
        return fitted.get_prediction(sm.add_constant(rows, has_constant="add")).conf_int(obs=True)[
            :, 1
        ]

    for work, rows in (("an interval for one row", x[:1]), ("intervals for 1,000,000 × 10", x)):
        peers = {"statsmodels": partial(their_upper, rows)}
        compare(work, "library", lambda rows=rows: model.predict_interval(rows).upper, peers)

    def their_scores():
        scores = (
            metrics.root_mean_squared_error,
            metrics.mean_absolute_error,
            metrics.mean_absolute_percentage_error,
            metrics.r2_score,
        )
        predicted = peer.predict(x)
        return [score(y, predicted) for score in scores][:1]

    compare(
        "evaluate 1,000,000 × 10",
        "library",
        lambda: fitline.evaluate(model, x, y).scores.rmse,
        {"scikit-learn": their_scores},
    )
    old = fitline.fit(x[:-10_000], y[:-10_000])
    peers = {"scikit-learn, fitting again": lambda: LinearRegression().fit(x, y).coef_}
    compare(
        "add 10,000 rows to 990,000",
        "library",
        lambda: old.update(x[-10_000:], y[-10_000:]).coef,
        peers,
    )


def tables():
    frame = pd.DataFrame(rng.normal(5, 2, (1_000_000, 5)).round(3)).add_prefix("x")
    frame["district"] = rng.choice([f"d{code}" for code in range(50)], len(frame))
    y = frame.x0 + frame.district.str.len() + rng.normal(size=len(frame))
    model = fitline.fit(frame, y.rename("y"))
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["district"]), remainder="passthrough"
    )
    peer = make_pipeline(encoder, LinearRegression()).fit(frame, y)
    first, name = frame.iloc[0].to_dict(), "scikit-learn pipeline"
    compare(
        "predict one row with a category",
        "library",
        partial(model.predict, first),
        {name: partial(peer.predict, frame[:1])},
        goal=2,
    )
    compare(
        "predict a frame of 1,000,000 rows",
        "library",
        partial(model.predict, frame),
        {name: partial(peer.predict, frame)},
    )

    saved, dumped, source = (scratch() / name for name in ("model.json", "peer.joblib", "new.csv"))

    def ours_again():
        model.save(saved)
        return fitline.load(saved)

    def theirs_again():
        joblib.dump(peer, dumped)
        return joblib.load(dumped)

    compare(
        "save and load",
        "library",
        ours_again,
        {"joblib": theirs_again},
        answers=lambda a, b: digits(a.predict(frame[:9]), b.predict(frame[:9])),
    )
    frame.to_csv(source, index=False)
    outputs = [scratch() / "ours.csv", scratch() / "theirs.csv"]
    compare(
        "predict a CSV of 1,000,000 rows; only fitline gives intervals",
        "command line",
        partial(process, FITLINE, "predict", saved, source, "-o", outputs[0]),
        {
            "pandas, scikit-learn": partial(
                process, sys.executable, "-c", SCRIPT, dumped, source, outputs[1]
            )
        },
        answers=lambda *_: digits(*(pd.read_csv(path).prediction for path in outputs)),
    )
    words = [f"{name}={value}" for name, value in first.items()]
    alone("predict one row", "command line", partial(process, FITLINE, "predict", saved, *words))
    frame.assign(y=y).to_csv(source, index=False)
    alone(
        "evaluate a CSV of 1,000,000 rows",
        "command line",
        partial(process, FITLINE, "evaluate", saved, source),
    )


def main() -> None:
    arrays()
    tables()


if __name__ == "__main__":
    main()
