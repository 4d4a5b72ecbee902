"""The report, and its ways out: text, Markdown and HTML."""

from __future__ import annotations

import os
from html import escape
from importlib.resources import files
from pathlib import Path

from errframe._display import charts, require_extra, sections
from errframe._display.document import Document, Figure, as_markdown, as_text
from errframe._display.tables.findings import findings
from errframe._frames.frame import Ref
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._wording import printable
from errframe.exceptions import ErrframeImportError, ErrframeTypeError, ErrframeValueError

# Features that the user named are wanted; of those merely found, only the most telling are.
_MOST_NAMED, _MOST_FOUND = 12, 6


class Report:
    """A page about a model. Print it, show it in a notebook, or save it."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.html` page, which needs the `report` extra, or a `.md` one, which has no charts."""
        if not isinstance(path, str | os.PathLike):
            raise ErrframeTypeError(f"`path` must be a file name such as 'report.html', not {path!r:.60}.")
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".md"):
            raise ErrframeValueError(f"A report is saved as .html or .md, so rename {os.fspath(path)!r}.")
        Path(path).write_text(self.to_html() if suffix == ".html" else self.to_markdown(), encoding="utf-8")

    def to_html(self) -> str:
        """The whole page. It has no script, and asks for nothing outside itself."""
        return self._rendered(whole_page=True)

    def to_markdown(self) -> str:
        """The sentences and tables, without the charts."""
        return as_markdown(self._document)

    def __repr__(self) -> str:
        return as_text(self._document)

    def _repr_html_(self) -> str:
        try:
            return self._rendered(whole_page=False)
        except ErrframeImportError:
            return f"<pre>{escape(repr(self))}</pre>"

    def _rendered(self, *, whole_page: bool) -> str:
        require_extra("A report in HTML", "jinja2", "altair", "vl_convert")
        import jinja2

        environment = jinja2.Environment(
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_printable,
        )
        template = environment.from_string(_own_file("report.html.jinja"))
        return template.render(
            page=self._document, whole_page=whole_page, css=_own_file("report.css"), svg=_svg
        )


def report(request: Request, features: By, against: Ref, title: str | None) -> Report:
    if not isinstance(title, str | None):
        raise ErrframeTypeError(f"`title` must be text, not {title!r:.60}.")
    found = findings(request, features, against)
    if found is None:
        y = request.frame.label(request.y)
        reason = "No rows could be scored: none has an actual, a prediction and all else that scoring needs."
        return Report(Document(title or f"Predictions of {y}", [reason]))
    return Report(sections.document(found, title, _MOST_FOUND if features is None else _MOST_NAMED))


def _own_file(name: str) -> str:
    return files("errframe._display").joinpath(name).read_text("utf-8")


def _printable(value: object) -> object:
    """Markup, which is a kind of str, is the template's own and passes as it is."""
    return printable(value) if type(value) is str else value


def _svg(figure: Figure) -> str:
    return charts.svg(figure.draw())
