"""Each example runs and shows what it claims. `stream_on_workers.py` is run in test_streaming.py."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        return runpy.run_path(ROOT / "examples" / f"{name}.py"), capsys.readouterr().out

    return run


def numbers(pattern, text):
    return [float(each) for each in re.findall(pattern, text)]


def test_the_published_equation_beats_the_local_data_alone(run):
    printed = run("published_equation")[1]
    assert numbers(r"borrowing - local alone +any +integrated_brier_score +\S+ +(\S+)", printed)[0] < 0


def test_competing_risks_agree_with_aalen_johansen(run):
    printed = run("competing_risks")[1]
    predicted, observed = numbers(r"(\S+)% predicted", printed), numbers(r"(\S+)% by", printed)
    assert len(predicted) == 2 and predicted == pytest.approx(observed, abs=5)


def test_both_frailty_routes_find_theta(run):
    assert numbers(r"theta = (\S+)", run("frailty")[1]) == pytest.approx([1, 1], abs=0.3)


def test_a_cnn_gains_from_a_prior(run):
    local, _, borrowing = numbers(r"IBS (\S+)", run("images_with_a_prior")[1])
    assert borrowing < local


def test_the_client_sends_what_the_shipped_export_takes(run):
    request = json.loads(run("serving_client")[1])
    about = json.loads((ROOT / "saved_models/rotterdam/1/assets.extra/description.json").read_text("utf-8"))
    wanted = [each["name"] for each in about["inputs"]] + about["extra_inputs"][request["signature_name"]]
    assert sorted(request["instances"][0]) == sorted(wanted)


def test_the_second_site_gains_from_the_firsts_file_and_its_intervals_narrow(run):
    printed = run("two_sites")[1]
    assert numbers(r"borrowing - alone +any +integrated_brier_score +\S+ +(\S+)", printed)[0] < 0
    borrowing, alone = numbers(r"are (\S+) wide", printed)
    assert borrowing < alone
