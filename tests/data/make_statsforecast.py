"""Make statsforecast_*.parquet: a backtest as statsforecast 2.1.1 gives it, and its history.

The series are four airlines' daily flights in examples/data/flights.parquet, whose source is credited there.
Needs `pip install statsforecast pyarrow`.
"""

from pathlib import Path

import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, HistoricAverage, SeasonalNaive

HERE = Path(__file__).parent

flights = pd.read_parquet(HERE.parents[1] / "examples" / "data" / "flights.parquet")
counts = pd.crosstab(pd.to_datetime(flights["date"]), flights["carrier"].astype(str))
counts = counts.loc["2013-09-01":, ["AA", "DL", "UA", "VX"]].astype(float)
history = counts.rename_axis(index="ds", columns="unique_id").unstack().rename("y").reset_index()

models = [AutoETS(season_length=7), HistoricAverage(), SeasonalNaive(season_length=7)]
backtest = StatsForecast(models, freq="D").cross_validation(
    df=history, h=10, step_size=7, n_windows=3, level=[80]
)
history.to_parquet(HERE / "statsforecast_history.parquet")
backtest.to_parquet(HERE / "statsforecast_backtest.parquet")
