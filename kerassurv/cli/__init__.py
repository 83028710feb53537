"""The `kerassurv` command: a thin layer over the library."""

import importlib
import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import partial

from kerassurv.cli.arguments import make_parser

# Each command's module loads only when it is run, so that `--help` is instant and `check` needs no TensorFlow.
_MODULES = {
    "check": "checking",
    "landmarks": "landmarking",
    "fit": "training",
    "tune": "training",
    "predict": "predicting",
    "evaluate": "evaluating",
    "validate": "validating",
    "publish": "publishing",
    "export": "exporting",
    "demo": "demo",
}
# These must be set before TensorFlow loads. oneDNN announces itself whatever the log level.
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "GRPC_VERBOSITY": "ERROR", "MPLBACKEND": "agg"}
_STOPPED_BY_USER = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = make_parser().parse_args(arguments)
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a letter is no reason to stop.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(options)
    except KeyboardInterrupt:
        print("kerassurv: stopped", file=sys.stderr)
        return _STOPPED_BY_USER
    except BrokenPipeError:
        # Whatever was reading the output, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run(options: Namespace) -> int:
    from kerassurv._intake.trust import Trust
    from kerassurv.cli import wording
    from kerassurv.priors.scaling import vouching

    # `--trust` may name a column that only a prior reads.
    trusted = getattr(options, "trusted", [])
    with warnings.catch_warnings(), vouching(Trust(frozenset(trusted), everything=trusted == ["all"])):
        warnings.showwarning = partial(wording.show_warning, set())
        try:
            module = importlib.import_module(f"kerassurv.cli.{_MODULES[options.command]}")
            return getattr(module, options.command)(options) or 0
        except BrokenPipeError:
            raise
        except (ValueError, OSError, FloatingPointError, MemoryError) as error:
            wording.show_error(error, options)
            return 1
