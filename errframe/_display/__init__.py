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


class OnUse:
    """Stands for a module of charts, so that Altair is loaded only when one is drawn."""

    def __init__(self, module: str) -> None:
        self._module = f"{__name__}.{module}"

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        require_extra("plot", "altair")
        return getattr(import_module(self._module), name)
