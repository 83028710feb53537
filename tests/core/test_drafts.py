import subprocess
import sys
from pathlib import Path

import pytest

from kerassurv._core import files

WRITER = """
import sys
from pathlib import Path
from kerassurv._core.files import drafting

with drafting(Path(sys.argv[1]), "version") as draft:
    draft.write_text("half")
    print(draft, flush=True)
    sys.stdin.read()
"""


def write(folder):
    with files.replacing(folder / "table.csv") as draft:
        draft.write_text("whole")


def test_a_draft_is_cleared_once_its_writer_is_dead_and_not_before(tmp_path):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdin=pipe, stdout=pipe, text=True) as writer:
        draft = Path(writer.stdout.readline().strip())
        write(tmp_path)
        assert draft.read_text() == "half"
        writer.kill()
    assert draft.exists()
    write(tmp_path)
    assert [entry.name for entry in tmp_path.iterdir()] == ["table.csv"]


def test_a_live_draft_of_this_process_and_a_users_own_folder_are_left(tmp_path):
    (tmp_path / ".draft-thesis").mkdir()
    (tmp_path / ".draft-thesis" / "chapter.txt").write_text("mine")
    with files.drafting(tmp_path, "version") as draft:
        draft.write_text("half")
        write(tmp_path)
        assert draft.exists()
    assert sorted(entry.name for entry in tmp_path.rglob("*")) == [".draft-thesis", "chapter.txt", "table.csv"]


def test_without_locks_writing_works_and_nothing_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_try_to_lock", lambda _: None)
    with files.drafting(tmp_path, "version") as draft:
        write(tmp_path)
        assert draft.parent.exists() and (tmp_path / "table.csv").read_text() == "whole"


@pytest.mark.parametrize(("platform", "mode"), [("win32", 0o777), ("linux", 0o700)])
def test_on_windows_a_draft_is_not_made_private(tmp_path, monkeypatch, platform, mode):
    """Python gives a folder of mode 0o700 an access list there, which its contents keep when they are moved."""
    modes = []
    mkdir = Path.mkdir

    def recording(path, mode=0o777, **options):
        modes.append(mode)
        mkdir(path, mode, **options)

    monkeypatch.setattr(Path, "mkdir", recording)
    monkeypatch.setattr(files, "_try_to_lock", lambda _: True)
    monkeypatch.setattr(files.sys, "platform", platform)
    with files.drafting(tmp_path, "version"):
        assert modes[-1] == mode


@pytest.mark.parametrize("path", ["C:/models", r"C:\models", "run:3", "models/gs:/x"])
def test_a_colon_alone_does_not_make_a_url(path):
    assert files.local_path(path) == Path(path)
