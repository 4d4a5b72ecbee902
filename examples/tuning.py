"""Tune ridge and lasso on scikit-learn's diabetes data, where MAE and MSE choose different penalties.

Run it with `python examples/tuning.py`. It needs the `sklearn` extra, and downloads nothing.
"""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import errframe as ef
from errframe.sklearn import out_of_fold

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
folds = KFold(10, shuffle=True, random_state=0)
searches = [
    (Ridge(), "ridge__alpha", [0.01, 0.1, 1, 3, 10, 30, 100, 300]),
    (Lasso(max_iter=10_000), "lasso__alpha", [0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]),
]

for model, penalty, grid in searches:
    # Inside the pipeline, the scaler is fitted on each fold's training rows alone.
    predictions = out_of_fold(make_pipeline(StandardScaler(), model), X, y, grid={penalty: grid}, cv=folds)
    e = ef.err(predictions)("y", "pred", model=penalty, key="row")

    by_mse = e.select(metric="mse", fold="fold")
    print(by_mse, end="\n\n")

    # The two losses disagree. Does it matter?
    by_mae = e.select(metric="mae").chosen
    row = e.compare(against=by_mse.chosen, metric="mae").set_index(penalty).loc[by_mae]
    print(f"Against {by_mse.chosen:g}, {by_mae:g} changes mae by {row['diff']:.2g}: {row['verdict']}.")

    simplest = e.select(fold="fold", rule="1se", simpler="larger").chosen
    print(f"The strongest penalty within one standard error of the best mse is {simplest:g}.", end="\n\n")
