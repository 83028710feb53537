"""Installs the last commit as a user would, outside the checkout, and runs the README's example in it.

    python scripts/check_install.py                                    # all four ways
    python scripts/check_install.py --source wheel --versions lowest --tests tests/tables

It is installed from a wheel and from a git URL, each with the lowest and with the newest versions that
pyproject.toml allows. Dependencies must come as wheels, and the lowest are pinned to exactly the declared bounds, so
a bound that cannot be installed fails. After the example, `use_dependencies.py` calls on each dependency.
It needs git and uv: `make check-install` installs uv.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
UV = (sys.executable, "-m", "uv", "--quiet")
SOURCES = ("wheel", "git")
VERSIONS = ("lowest", "newest")


def run(*command, folder):
    """The command's output. It is shown only if the command fails, which ends the check."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"MPLBACKEND": "agg"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nFailed: {' '.join(map(str, command))}")
    return done.stdout.strip()


def lowest_versions(clone):
    """A pin, such as `numpy==2.3.2`, for each dependency."""
    project = tomllib.loads((clone / "pyproject.toml").read_text("utf-8"))["project"]
    pins = []
    for requirement in project["dependencies"]:
        bounded = re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
        if bounded is None:
            sys.exit(f"{requirement!r} needs a lower bound, straight after its name.")
        pins.append("==".join(bounded.groups()))
    return pins


def requirement_for(source, clone, commit):
    """Where pip would be told to find the package."""
    if source == "git":
        return f"git+{CHECKOUT.as_uri()}@{commit}"
    run(*UV, "build", "--python", sys.executable, folder=clone)
    (wheel,) = (clone / "dist").glob("*.whl")
    return wheel.as_uri()


def check(location, pins, tests, clone, folder):
    """Install into a new environment in `folder`, and use it from there."""
    run(*UV, "venv", "--python", sys.executable, "environment", folder=folder)
    programs = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    python = shutil.which("python", path=programs)
    install = (*UV, "pip", "install", "--python", python)
    wheels_only = (
        ("--only-binary", ":all:", "--no-binary", "kerassurv") if location.startswith("git+") else ("--no-build",)
    )
    run(*install, *wheels_only, f"kerassurv @ {location}", *pins, folder=folder)

    example = re.search(r"^```python\n(.*?)^```", (clone / "README.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)
    (folder / "example.py").write_text(example[1], "utf-8")
    run(python, "example.py", folder=folder)
    run(shutil.which("kerassurv", path=programs), "--help", folder=folder)
    print(run(python, shutil.copy(clone / "scripts" / "use_dependencies.py", folder), folder=folder))

    if tests:
        # The tests' own packages come only now, so that they cannot stand in for an undeclared dependency.
        run(*install, f"kerassurv[test] @ {location}", *pins, folder=folder)
        shutil.copytree(clone / "tests", folder / "tests")
        shutil.copy(clone / "pyproject.toml", folder)
        print(run(python, "-m", "pytest", *tests, folder=folder).splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", choices=SOURCES, help="by default, both")
    parser.add_argument("--versions", choices=VERSIONS, help="by default, both")
    parser.add_argument("--tests", nargs="+", default=[], metavar="PATH", help="tests to run in each installation")
    options = parser.parse_args()

    commit = run("git", "rev-parse", "HEAD", folder=CHECKOUT)
    if run("git", "status", "--porcelain", folder=CHECKOUT):
        print(f"Checking commit {commit[:7]}, without the changes that are not committed.")
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        run("git", "clone", "--no-checkout", CHECKOUT, clone, folder=scratch)
        run("git", "checkout", commit, folder=clone)
        for source in [options.source] if options.source else SOURCES:
            location = requirement_for(source, clone, commit)
            for versions in [options.versions] if options.versions else VERSIONS:
                print(f"From {source}, with the {versions} versions:", flush=True)
                start = time.perf_counter()
                pins = lowest_versions(clone) if versions == "lowest" else []
                with tempfile.TemporaryDirectory() as folder:
                    check(location, pins, options.tests, clone, Path(folder))
                print(f"Passed in {time.perf_counter() - start:.0f} s.\n", flush=True)


if __name__ == "__main__":
    main()
