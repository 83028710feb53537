"""The manual's code runs, and its links, names and limits are those of the package."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest

import kerassurv as ks
from kerassurv import cli
from kerassurv._core import limits
from tests.project import manual_results

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|toml|console)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", filter(blocks, PAGES), ids=lambda page: page.stem)
def test_the_code_runs_and_gives_the_right_results(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "toml":
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code, "utf-8")
        else:
            for line in code.splitlines():
                assert cli.main(shlex.split(line.removeprefix("$ kerassurv"))) == 0, line
    plt.close("all")
    getattr(manual_results, page.stem.lower().replace("-", "_"))(SimpleNamespace(**names))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.replace(" ", "-")) for heading in headings]


def test_the_reference_names_everything_public():
    public = {*ks.__all__, *ks.SurvivalNet().get_params(), *ks.priors.__all__, *ks.metrics.__all__}
    public |= {*ks.datasets.__all__, *ks.tables.__all__, *ks.tuning.__all__}
    public |= {*ks.explain.__all__, *ks.plots.__all__, *ks.report.__all__}
    assert not public - set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text("utf-8")))


# The words by which the manual's table names each limit.
LIMITS = {
    "INTERVALS": "Intervals",
    "CAUSES": "Causes",
    "LEVELS": "Levels in a column",
    "MEMBERS": "Members",
    "WEIGHTS": "Weights",
    "PRIOR_FILE_BYTES": "Bytes in a prior file",
    "PRIOR_TERMS": "Terms",
    "PRIOR_DEFINITIONS": "Definitions",
    "PRIOR_EXAMPLES": "Worked examples",
    "GROUP_COLUMNS": "Columns that make",
    "SPLINE_KNOTS": "Knots",
    "CALCULATOR_FIELDS": "Inputs on a calculator",
    "EXPRESSION_CHARACTERS": "Characters in an expression",
    "MODEL_FILE_BYTES": "Bytes in a model file",
    "TABLE_FILE_BYTES": "Bytes in a table's file",
    "UNPACKED_BYTES": "Bytes in a compressed file",
    "UNPACKED_BYTES_PER_BYTE": "Unpacked bytes for each byte",
    "TABLE_CELLS": "Cells in a Parquet",
    "SHEET_CELLS": "Cells that a sheet spans",
    "SHEET_CELLS_PER_FILLED_CELL": "Cells spanned for each filled cell",
}


def test_each_stated_limit_is_the_real_one():
    stated = re.findall(r"\| (.*) \| ([\d,]+) \|", (ROOT / "docs" / "limits.md").read_text("utf-8"))
    real = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert len(stated) == len(real)
    for name, value in real.items():
        assert [number for words, number in stated if words.startswith(LIMITS[name])] == [f"{value:,}"], name
