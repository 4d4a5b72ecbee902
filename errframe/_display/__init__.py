"""Charts and the report. They draw finished tables, and compute nothing."""

from importlib import import_module

from errframe.exceptions import ErrframeImportError


def require_extra(feature: str, *modules: str) -> None:
    """Load these modules of the `report` extra, or say how to get them."""
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise ErrframeImportError(feature, "report") from error
