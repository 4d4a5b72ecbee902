"""The report, and its ways out: text, Markdown and HTML."""

from __future__ import annotations

import os
import shutil
import tempfile
from html import escape
from importlib.resources import files
from pathlib import Path

from errframe._display import charts, require_extra
from errframe._display.report.document import Document, Figure, as_markdown, as_text
from errframe._display.text import printable
from errframe._frames.forks import refuse_if_forked
from errframe.exceptions import ErrframeImportError, ErrframeTypeError, ErrframeValueError


class Report:
    """A page about a model. Print it, show it in a notebook, or save it."""

    def __init__(self, document: Document) -> None:
        self._document = document

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.html` page, which needs the `report` extra, or a `.md` one, which has no charts.

        If that fails, any earlier file is left as it was.
        """
        if not isinstance(path, str | os.PathLike):
            raise ErrframeTypeError(f"`path` must be a file name such as 'report.html', not {path!r:.60}.")
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".md"):
            raise ErrframeValueError(f"A report is saved as .html or .md, so rename {os.fspath(path)!r}.")
        _replace(Path(path), self.to_html() if suffix == ".html" else self.to_markdown())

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
        refuse_if_forked()
        require_extra("A report in HTML", "jinja2", "altair", "vl_convert")
        import jinja2

        environment = jinja2.Environment(
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_printable,
        )
        template = environment.from_string(_own_file("page.html.jinja"))
        return template.render(
            page=self._document,
            whole_page=whole_page,
            css=_own_file("page.css"),
            svg=_svg,
            notes=charts.notes,
        )


def _replace(path: Path, text: str) -> None:
    """Write beside the file and then rename, so that a failure cannot leave half a page."""
    path = path.resolve()  # a link keeps pointing at the page
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {os.fspath(path.parent)!r} to save the report in.")
    with tempfile.TemporaryDirectory(prefix=".errframe", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _own_file(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _printable(value: object) -> object:
    """Markup, which is a kind of str, is the template's own and passes as it is."""
    return printable(value) if type(value) is str else value


def _svg(figure: Figure) -> str:
    return charts.svg(charts.panel(figure.data, *figure.size))
