"""The model of a verb that looks at only one."""

from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe.exceptions import ErrframeValueError, listed


def one_model(verb: str, cases: Cases) -> Model | None:
    """The only model of audited cases, apart from a baseline or rival. None if a long frame has no rows."""
    references = [model.name for model in cases.layout.references if model.key is not None]
    models = [model for model in cases.models if model.name not in references] or cases.models
    if len(models) > 1:
        names = listed(repr(model.name) for model in models)
        fix = "Name one in `pred`" if cases.model_label is None else f"Filter {cases.model_label!r} to one"
        raise ErrframeValueError(f"{verb} takes one model, but there are {len(models):,}: {names}. {fix}.")
    return models[0] if models else None
