import bz2
import gzip
import lzma
import tracemalloc
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

import kerassurv as ks
from kerassurv._core import limits

CONTENT = b"age\tdays\n61.5\t30\n70\t412\n"
EXPECTED = {"age": [61.5, 70], "days": [30, 412]}
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("ending", PACKERS)
def test_a_compressed_file_is_read_whole_or_not_at_all(tmp_path, ending):
    path = tmp_path / f"cohort.tsv.{ending.upper()}"
    packed = PACKERS[ending](CONTENT)
    path.write_bytes(packed)
    assert ks.tables.read(path).to_dict("list") == EXPECTED
    path.write_bytes(packed[:-6])
    with pytest.raises(ValueError, match="damaged"):
        ks.tables.read(path)


def test_a_zip_must_hold_one_file_of_any_format(tmp_path):
    members = {"study/": b"", "study/a.parquet": pd.DataFrame(EXPECTED).to_parquet(), "__MACOSX/._a.parquet": b"x"}
    assert ks.tables.read(zipped(tmp_path / "one.zip", members)).to_dict("list") == EXPECTED
    with pytest.raises(ValueError, match="holds 2 files .*'a.tsv', 'b.tsv'"):
        ks.tables.read(zipped(tmp_path / "two.zip", {"a.tsv": CONTENT, "b.tsv": CONTENT}))


@pytest.mark.parametrize("name", ["bomb.csv.gz", "bomb.zip", "bomb.xlsx"])
def test_a_bomb_is_refused_in_little_memory(tmp_path, name):
    block = b"0,0\n" * 250_000
    path = tmp_path / name
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(block) * 150)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.csv", "w") as member:
            member.writelines([block] * 110)
    read = ks.tables.read
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="Too many unpacked bytes for each byte.*the limit is 200"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "name", "what"),
    [
        ("TABLE_FILE_BYTES", "a.csv", "bytes in the file"),
        ("UNPACKED_BYTES", "a.csv.gz", "bytes once unpacked"),
        ("UNPACKED_BYTES", "a.xlsx", "bytes once unpacked"),
        ("UNPACKED_BYTES", "a.parquet", "bytes once unpacked"),
        ("TABLE_CELLS", "a.parquet", "cells"),
        ("TABLE_CELLS", "a.dta", "cells"),
        ("SHEET_CELLS", "a.xlsx", "cells spanned by sheet"),
    ],
)
def test_each_limit_holds(tmp_path, monkeypatch, limit, name, what):
    table = pd.DataFrame(EXPECTED)
    writers = {"xlsx": table.to_excel, "parquet": table.to_parquet, "dta": table.to_stata}
    writers.get(name.removeprefix("a."), table.to_csv)(tmp_path / name)
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ValueError, match=f"Too many {what}.*the limit is 3"):
        ks.tables.read(tmp_path / name)
