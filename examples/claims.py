"""Which of two models prices a rare event better? Does actual equal expected? Needs the `report` extra."""

from pathlib import Path

import pandas as pd

import errframe as ef

planes = pd.read_parquet(Path(__file__).parent / "data" / "claims.parquet")
planes["rate"] = planes["claims"] / planes["flights"]

# Score the rate, weight it by exposure, and state a loss that rewards the right mean.
e = planes.err("rate", ["tariff", "glm"], weight="flights", metric="poisson", cluster="tailnum")


def show(title: str, table: pd.DataFrame) -> None:
    print(f"{title}\n\n{table.round(4).to_string(index=False)}\n")


show("Deviance, and actual over expected", e.summary(metrics=["poisson", "actual_to_expected"], ci=0.95))
show("Is the GLM better than the tariff?", e.compare(against="tariff"))
show(
    "Actual over expected, in fifths of the exposure from the lowest predicted rate to the highest",
    e.summary(pred="glm", by=ef.bins("glm", 5, weight="flights"), metrics="actual_to_expected", ci=0.95),
)
show("What kind of error is left", e.diagnose()[["model", "finding", "advice"]])

features = ["carrier", "month", "hour", "distance"]
e.report(features=features, title="How well we predict long delays").save("claims_report.html")
print("Wrote claims_report.html")
