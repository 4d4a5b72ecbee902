"""The same jobs without errframe, each written as fast as we could make it."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from sklearn import metrics
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

FOUR = ("mae", "rmse", "bias", "r2")
DEFAULT = (*FOUR, "base_mae")

R = pl.col("y") - pl.col("p")
SQL_FOUR = """avg(abs(y - p)) mae, sqrt(avg((y - p) * (y - p))) rmse, avg(y - p) bias,
    1 - avg((y - p) * (y - p)) / nullif(var_pop(y), 0) r2"""


def duck(frame, query):
    """DuckDB on its own table `t`, which is loaded before the clock starts."""
    connection = duckdb.connect()
    connection.from_arrow(frame.to_arrow()).create("t")
    return lambda: connection.sql(query).pl()


def duck_four(frame, by="key"):
    return duck(frame, f"select {by}, count(*) n, {SQL_FOUR} from t group by all order by all")


def duck_default(frame):
    return duck(
        frame,
        f"""select key, count(*) n, {SQL_FOUR}, avg(abs(y - m)) base_mae
        from t join (select key, avg(y) m from t group by key) using (key)
        group by key order by key""",
    )


def polars_four(frame, by="key"):
    sums = (
        frame.lazy()
        .group_by(by)
        .agg(mae=R.abs().mean(), mse=(R * R).mean(), bias=R.mean(), var=pl.col("y").var(0))
    )
    r2 = pl.when(pl.col("var") > 0).then(1 - pl.col("mse") / pl.col("var"))
    return sums.with_columns(rmse=pl.col("mse").sqrt(), r2=r2).collect(engine="streaming")


def polars_default(frame):
    spread = (pl.col("y") - pl.col("y").mean().over("key")).abs()
    sums = {
        "mae": R.abs().mean(),
        "rmse": (R * R).mean().sqrt(),
        "bias": R.mean(),
        "r2": 1 - (R * R).mean() / (pl.col("spread") ** 2).mean(),
        "base_mae": pl.col("spread").mean(),
    }
    return frame.lazy().with_columns(spread=spread).group_by("key").agg(**sums).collect(engine="streaming")


def polars_ds_four(frame):
    import polars_ds

    four = {
        "mae": polars_ds.query_l1("y", "p"),
        "rmse": polars_ds.query_l2("y", "p").sqrt(),
        "r2": polars_ds.query_r2("y", "p"),
    }
    return frame.group_by("key").agg(**four, bias=R.mean())


def utilsforecast_scores(frame, models, names=("mae", "rmse", "bias"), **options):
    table = evaluate(
        frame, [getattr(losses, name) for name in names], models, id_col="key", time_col="t", **options
    )
    # Its bias has the other sign.
    return lambda: by_model(table, models, ["key"]).with_columns(-pl.col("bias"))


def by_model(table, models, keys):
    """A table of utilsforecast's, with a row for each key and model and a column for each metric."""
    long = pl.DataFrame(table).unpivot(models, index=[*keys, "metric"], variable_name="model")
    return long.pivot("metric", index=[*keys, "model"], values="value")


def pandas_four(frame, by="key"):
    r = frame["y"] - frame["p"]
    groups = pd.DataFrame({"mae": r.abs(), "mse": r * r, "bias": r, "y": frame["y"]}).groupby(
        frame[by], observed=True
    )
    table = groups[["mae", "mse", "bias"]].mean()
    return table.assign(rmse=np.sqrt(table["mse"]), r2=1 - table["mse"] / groups["y"].var(ddof=0))


def pandas_default(frame):
    r = frame["y"] - frame["p"]
    spread = (frame["y"] - frame.groupby("key")["y"].transform("mean")).abs()
    values = {"mae": r.abs(), "mse": r * r, "bias": r, "base_mae": spread, "var": spread * spread}
    groups = pd.DataFrame(values).groupby(frame["key"])
    table = groups.mean().assign(n=groups.size())
    rmse, r2 = np.sqrt(table["mse"]), 1 - table["mse"] / table["var"]
    return table.assign(
        rmse=rmse, r2=r2, ratio=rmse / table["mae"], skill=1 - table["mae"] / table["base_mae"]
    )


def sklearn_four(frame):
    y, p = frame["y"], frame["p"]
    return {
        "mae": metrics.mean_absolute_error(y, p),
        "rmse": metrics.root_mean_squared_error(y, p),
        "bias": (y - p).mean(),
        "r2": metrics.r2_score(y, p),
    }


def pandas_worst(frame, n=10):
    worst = frame.loc[(frame["y"] - frame["p"]).abs().nlargest(n).index]
    return worst.assign(resid=worst["y"] - worst["p"])


def polars_worst(frame, n=10):
    size = pl.col("resid").abs()
    worst = frame.lazy().with_columns(resid=R).top_k(n, by=size)
    return worst.sort(size, descending=True).collect(engine="streaming")


def polars_other_folds(frame):
    y = pl.col("y")
    sums = y.sum().over("key") - y.sum().over("key", "fold")
    counts = pl.len().over("key") - pl.len().over("key", "fold")
    return frame.lazy().with_columns(baseline=sums / counts).collect()


def pandas_other_folds(frame):
    key, cell = frame.groupby("key")["y"], frame.groupby(["key", "fold"])["y"]
    sums, counts = (key.transform(total) - cell.transform(total) for total in ("sum", "size"))
    return frame.assign(baseline=sums / counts)


def polars_smeared(frame):
    """Duan's smearing estimate, with the factor learnt from the other folds."""
    ratio = pl.col("ratio")
    factor = (ratio.sum() - ratio.sum().over("fold")) / (pl.len() - pl.len().over("fold"))
    plain = (
        frame.lazy()
        .with_columns(plain=pl.col("logs").exp())
        .with_columns(ratio=pl.col("y") / pl.col("plain"))
    )
    return plain.with_columns(smeared=pl.col("plain") * factor).drop("plain", "ratio").collect()


def pandas_smeared(frame):
    plain = np.exp(frame["logs"])
    ratio = frame["y"] / plain
    fold = ratio.groupby(frame["fold"])
    factor = (ratio.sum() - fold.transform("sum")) / (len(frame) - fold.transform("size"))
    return frame.assign(smeared=plain * factor)
