"""The bridge to scikit-learn. It needs the `sklearn` extra."""

from errframe.exceptions import ErrframeImportError

try:
    from errframe.sklearn._folds import out_of_fold
    from errframe.sklearn._scoring import fold_errors, scorer
    from errframe.sklearn._search import from_search
except ImportError as error:
    raise ErrframeImportError("errframe.sklearn", "sklearn") from error

__all__ = ["fold_errors", "from_search", "out_of_fold", "scorer"]
