"""The shared options in each verb's signature and documentation. `Options` declares them, once."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs, Request
from errframe.exceptions import ErrframeTypeError, suggestion

Method = TypeVar("Method", bound=Callable[..., Any])

DEPENDENCE = ("cluster", "time")
AVERAGING = ("average", "average_weight")

_DEFAULTS = {each.name: each.default for each in fields(Request) if each.name in Options.__annotations__}
_DOCS = dict(re.findall(r"^    (\w+): (.*(?:\n     .*)*)", inspect.getdoc(Options) or "", re.MULTILINE))
# The arguments of each verb that takes shared options.
_ARGUMENTS: dict[str, list[str]] = {}


def verb(*, refuses: Collection[str] = ()) -> Callable[[Method], Method]:
    """Show the options that a method accepts to `help`, `inspect.signature` and a notebook's completion."""

    def declare(method: Method) -> Method:
        *own, _ = (signature := inspect.signature(method)).parameters.values()
        accepted = [name for name in _DEFAULTS if name not in refuses and name not in signature.parameters]
        own += [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS[n]) for n in accepted]
        method.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        described = textwrap.indent("\n".join(f"{name}: {_DOCS.get(name)}" for name in accepted), "    ")
        text, mark, examples = (inspect.getdoc(method) or "").partition("\n\nExamples:")
        method.__doc__ = f"{text}\n\nKeyword Args:\n{described}{mark}{examples}"
        owner, _, name = method.__qualname__.rpartition(".")
        name = f"plot.{name}" if owner == "Plot" else name.replace("__call__", "err")
        _ARGUMENTS[name] = [parameter.name for parameter in own[1:]]
        return method

    return declare


def given_arguments(
    call: str,
    y: Ref,
    pred: Refs,
    options: Mapping[str, Any],
    unused: Collection[str] = (),
    remembered: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The arguments that apply to a call, safe from later changes to the caller's lists."""
    name = call.split()[0]
    accepted = [each for each in _ARGUMENTS[name] if each not in unused]
    for option, value in options.items():
        if option not in _DEFAULTS:
            raise ErrframeTypeError(f"{name} has no argument {option!r}. {suggestion(option, accepted)}")
        if option not in accepted and value is not None:
            raise ErrframeTypeError(f"{call} cannot use `{option}`. Leave it out.")
    given = {option: value for option, value in {"y": y, "pred": pred}.items() if value is not None}
    return {
        option: list(value) if isinstance(value, list) else value
        for option, value in {**(remembered or {}), **given, **options}.items()
        if option in accepted or option not in _DEFAULTS
    }


def unused_dependence(ci: float | None) -> tuple[str, ...]:
    """`cluster` and `time` serve intervals only."""
    return DEPENDENCE if ci is None else ()
