"""Writing files: a page from its template, and a folder with a report's tables as CSV and its figures as SVG."""

import base64
import re
from collections import Counter
from itertools import groupby
from pathlib import Path

import jinja2

from kerassurv._core.files import replacing
from kerassurv._core.types import PathLike
from kerassurv.report.parts import Cell, Figure, Part, Section, Table, Text
from kerassurv.tables import writing

_LONGEST_NAME = 80


def write_page(path: PathLike, title: str, opening: list[Text], sections: list[Section]) -> None:
    fill_template("evaluation.html", path, title=title, opening=opening, sections=sections)


def fill_template(name: str, path: PathLike, /, **values: object) -> None:
    """Write the template of this name, which lies beside this module. Every value is escaped."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["data_url"] = _data_url
    environment.filters["runs"] = _runs
    environment.filters["alike"] = _alike
    template = environment.from_string(Path(__file__).with_name(name).read_text("utf-8"))
    page = template.render(values)
    with replacing(path) as draft:
        # The same bytes on every system, since a page may hold the hash of its own script.
        draft.write_text(page, "utf-8", newline="\n")


def write_files(folder: PathLike, sections: list[Section]) -> None:
    taken: Counter[str] = Counter()
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Table):
            writing.write(part.data, Path(folder, _file_name(part.name, ".csv", taken)))
        elif isinstance(part, Figure):
            with replacing(Path(folder, _file_name(part.name, ".svg", taken))) as draft:
                draft.write_bytes(part.svg)


def _file_name(name: str, ending: str, taken: Counter[str]) -> str:
    """A name may hold the user's text, so only its letters and digits are kept. A repeat is numbered."""
    stem = "-".join(re.findall(r"[^\W_]+", name.lower()))[:_LONGEST_NAME]
    taken[stem + ending] += 1
    repeat = taken[stem + ending]
    return stem + ending if repeat == 1 else f"{stem}_{repeat}{ending}"


def _data_url(svg: bytes) -> str:
    """As an image, an SVG can run no script, and its ids cannot clash with another's."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _runs(parts: list[Part]) -> list[tuple[str, list[Part]]]:
    """Neighbours of one kind together, so that figures can stand side by side."""
    return [(kind, list(run)) for kind, run in groupby(parts, lambda part: part.kind)]


def _alike(rows: list[list[str | Cell]]) -> list[list[list[str | Cell]]]:
    """Neighbouring rows that begin alike, and so share their first cell."""
    return [list(run) for _, run in groupby(rows, lambda row: row[0])]
