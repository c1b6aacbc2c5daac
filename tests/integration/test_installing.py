"""The product works when it is installed, away from its checkout."""

import ast
import re
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import closing
from importlib.metadata import packages_distributions

import pytest

from tests.support.programs import ROOT

_NOT_SOURCE = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "__pycache__", "build", "dist")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def project_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_modules(folder):
    """The top-level name of everything that the folder's files import, wherever in a file they do."""
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                yield node.module.partition(".")[0]


def test_whatever_the_product_imports_is_declared_and_pinned():
    declared = set(map(project_name, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]))
    modules = {*imported_modules(ROOT / "placement"), *imported_modules(ROOT / "migrations")}
    providers = packages_distributions()
    imported = {project_name(providers[module][0]) for module in modules - sys.stdlib_module_names - {"placement"}}
    assert "sqlalchemy" in imported
    assert imported - declared == set()
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert declared <= set(map(project_name, pins))


def as_wheel(source, program):
    """By way of a source archive, as a release is built."""
    run(sys.executable, "-m", "build", cwd=source)
    return next((source / "dist").glob("*.whl"))


def as_repository(source, program):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "--message=all"]):
        run(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, pytest.param(as_repository, marks=pytest.mark.long)])
def test_an_installed_copy_runs_sync_from_an_empty_folder(package, program, tmp_path, monkeypatch):
    source, environment, empty = tmp_path / "source", tmp_path / "environment", tmp_path / "empty"
    shutil.copytree(ROOT, source, ignore=_NOT_SOURCE)
    empty.mkdir()
    run(sys.executable, "-m", "venv", "--without-pip", environment, cwd=empty)
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package(source, program), cwd=empty)
    shutil.rmtree(source)
    # The dependencies are lent by a plain path, which does not bring this checkout's editable install along.
    (next(environment.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import placement; print(placement.__file__)", cwd=empty).startswith(str(environment))

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for arguments in (["apply", "-f", ROOT / "config" / "examples"], ["sync"]):
        run(environment / "bin" / "placement", *arguments, cwd=empty)
    with closing(sqlite3.connect(tmp_path / "state" / "placement" / "placement.db")) as database:
        assert database.execute("SELECT count(*) FROM placements").fetchone()[0] > 0
    assert list(empty.iterdir()) == []
