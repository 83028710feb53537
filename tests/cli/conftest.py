import shlex

import pytest

from kerassurv.cli import main


@pytest.fixture
def command(capsys):
    """Run a command line, check its exit status, and return what it printed."""

    def run(line, status=0):
        actual = main(shlex.split(line))
        printed = capsys.readouterr()
        assert actual == status, printed
        return printed.out + printed.err

    return run
