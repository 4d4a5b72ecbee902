"""How wrong are three models of a flight's time in the air, and where? Needs the `report` extra."""

from pathlib import Path

import polars as pl

import errframe  # noqa: F401  (adds .err)

DATA = Path(__file__).parent / "data"
flights = pl.scan_parquet(DATA / "flights.parquet")
planes = pl.scan_parquet(DATA / "planes.parquet").select("tailnum", "manufacturer", "seats")


def show(title: str, table: pl.DataFrame, decimals: int = 2) -> None:
    value = pl.col(pl.Float64).round(decimals)
    table = table.with_columns(value.replace(0.0, 0.0))  # a bias of −0.001 should not print as -0.00
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cell_numeric_alignment="RIGHT",
        tbl_cols=-1,
        tbl_width_chars=120,
        float_precision=decimals,
    ):
        print(f"{title}\n\n{table}\n")


# State the problem once.
e = flights.err("air_time", ["linear", "ridge", "gbm"], unit="min")

show("Errors in minutes, against always guessing the mean (base_mae)", e.summary())
show("gbm by airport", e.summary(pred="gbm", by="origin"))
show("The same models in seconds", e.summary(to="s", metrics=["mae", "rmse", "p90"]), decimals=0)
show(
    "gbm's worst flights, with their planes",
    e.worst(pred="gbm", n=5, show=["origin", "dest", "tailnum"], features=planes, on="tailnum").drop(
        "rss_share"
    ),
    decimals=0,
)

features = ["distance", "dest", "carrier", "date", "hour", "dep_delay"]
report = e.report(features=features, show="tailnum", title="How well we predict time in the air")
report.save("flights_report.html")
print("Wrote flights_report.html")
