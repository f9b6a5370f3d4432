"""Which files are checked, under which names, and with which others."""

import re
from pathlib import Path

import pytest

from tests.cli.command import write
from typedtensor._cli.files import files_under
from typedtensor._cli.layout import Layout
from typedtensor._cli.programs import programs


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(files, *given):
    """For each run of mypy, the file of each module."""
    write(Path.cwd(), files)
    paths = [*map(Path, given)]
    return [
        {n: m.path.relative_to(Path.cwd()).as_posix() for n, m in program.modules.items()}
        for program in programs(files_under(paths, []), Layout(paths))
    ]


def test_a_folder_is_searched_without_its_environments_and_what_is_excluded():
    skipped = [".git/a.py", "env/a.py", "env/pyvenv.cfg", "x/site-packages/a.py", "vendor/a.py"]
    write(Path.cwd(), dict.fromkeys([*skipped, "a.py", "x/b.py", "x/c_old.py", "notes.txt"], ""))
    paths, patterns = [Path(), Path("a.py"), Path("x/c_old.py")], ["^vendor/", r"_old\.py$"]
    shown = files_under(paths, [*map(re.compile, patterns)]).values()
    assert [*map(Path, shown)] == [Path("a.py"), Path("x/b.py")]


def test_scripts_of_one_name_share_a_run():
    assert len(loaded({f"{name}/main.py": "" for name in "abc"}, ".")) == 1


def test_packages_of_one_name_do_not():
    files = {f"{top}/tests/{name}.py": "" for top in "ab" for name in ("__init__", "it")}
    assert [run["tests.it"] for run in loaded(files, ".")] == ["a/tests/it.py", "b/tests/it.py"]


@pytest.mark.parametrize(
    ("importer", "statement", "name", "file"),
    [
        ("a/run.py", "import near", "near", "a/near.py"),
        ("a/run.py", "def f():\n  try: import top\n  except: pass", "top", "top.py"),
        ("a/run.py", "from space import part", "space.part", "space/part.py"),
        ("a/run.py", "import inside.part", "inside.part", "src/inside/part.py"),
        ("a/run.py", "from src.inside.part import x", "src.inside.part", "src/inside/part.py"),
        ("a/b/run.py", "from ..near import x", "a.near", "a/near.py"),
        ("a/run.py", "import compiled", "compiled", "a/compiled.pyi"),
        ("package/run.py", "import near", "near", "near.py"),
        ("package/run.py", "import beside", "beside", "package/beside.py"),
        ("package/data/run.py", "import package.beside", "package.beside", "package/beside.py"),
    ],
)
def test_an_import_is_followed_beyond_the_given_file(importer, statement, name, file):
    others = ["pyproject.toml", "near.py", "a/near.py", "package/__init__.py", file]
    (run,) = loaded(dict.fromkeys(others, "") | {importer: statement}, importer)
    assert run[name] == file


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (["project/app/random.py"], "random"),
        (["project/app/torch/__init__.py"], "torch"),
        (["project/app/data/table.csv"], "data"),
        (["project/app/__init__.py", "project/app/pytest.py"], "pytest"),
        (["project/pyproject.toml", "stray.py"], "stray"),
        (["project/other-1.0.dist-info/RECORD", "project/other/__init__.py"], "other"),
    ],
)
def test_an_import_is_left_to_the_environment(files, name):
    importer = "project/app/run.py"
    (run,) = loaded(dict.fromkeys(files, "") | {importer: f"import {name}"}, importer)
    assert name not in run
