"""Lesson 2: predict sales by gradient descent. Pictures go to the working folder.

    python advertising.py [FILE]

FILE has the columns wechat, weibo, others and sales. Without it, the data is simulated.
"""

import sys
from pathlib import Path

import fitline
from fitline import plots

if len(sys.argv) > 1:
    data = Path(sys.argv[1])
else:
    data = Path(__file__).with_name("advertising_simulated.csv")
    print("The data is simulated, and describes no real campaign.\n")

rows = {"features": ["wechat", "weibo", "others"], "test_size": 0.2}
descent = {"method": "gd", "scale": "minmax", "learning_rate": 0.25, "iterations": 300}
model = fitline.fit(data, "sales", init=(0.5, 1, 1, 1), **rows, **descent)
print(f"{model}\n")

# 300 steps stop short of the optimum, so the closed form gives another answer.
plan = {"wechat": 250, "weibo": 50, "others": 50}
print(f"Sales for {plan}:\n  descent {model.predict(plan)[0]:.4f}")
for method in ("ols", "ridge", "lasso"):
    other = fitline.fit(data, "sales", method=method, **rows)
    print(
        f"  {method:7} {other.predict(plan)[0]:.4f}  (test RMSE {other.validation.test.rmse:.3f})"
    )

for kind in ("correlation", "pairs", "loss", "weights"):
    plots.save(plots.draw(kind, model, data), f"advertising_{kind}.png")

# With one feature there are two weights, so the whole loss can be drawn.
one = fitline.fit(data, "sales", features=["wechat"], init=(1, -0.5), **descent)
plots.descent(one, data).save("advertising_descent.gif")
