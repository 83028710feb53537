"""What a section of the report is made of. The template and the folder of files both read these, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import pandas as pd


class Cell(NamedTuple):
    """A table's cell with a second, smaller line."""

    text: str
    note: str = ""


@dataclass(frozen=True)
class Text:
    """A paragraph. `lead` opens it in bold, and `style` is "note" or "warning" if it is not plain."""

    text: str
    lead: str = ""
    style: str = ""
    kind: ClassVar[str] = "text"


@dataclass(frozen=True)
class Table:
    """`rows` are shown under `header`, and `data` goes into `<name>.csv`. The first `labels` columns are words."""

    name: str
    title: str
    reading: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    data: pd.DataFrame
    labels: int = 1
    kind: ClassVar[str] = "table"


@dataclass(frozen=True)
class Figure:
    """`reading` says how to read it. `svg` goes into `<name>.svg`."""

    name: str
    title: str
    reading: str
    svg: bytes
    kind: ClassVar[str] = "figure"


type Part = Text | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part]
