"""From three years of simulated weeks to a plan for the next quarter, and its report."""

from pathlib import Path

import fitline

weeks = Path(__file__).with_name("weekly_simulated.csv")
model = fitline.fit(weeks, "sales", channels=["tv", "search", "print"])
print(
    f"The data is simulated. The true returns are 2, 3 and 0.\n\n{fitline.returns(model, weeks)}\n"
)
print(fitline.plan(model, budget=2600, periods=13))
fitline.report.report(model, weeks, budget=2600, periods=13).save("marketing.html")
