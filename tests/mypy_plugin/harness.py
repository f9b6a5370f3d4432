"""Run mypy with the plugin on many programs at once.

    errors = check({"name": source, ...})          # {"name": [Error(line, code, message), ...]}
    assert found(errors["name"]) == marked(source)  # lines that end in `# error: CODE`

A run starts from a copy of one cache in which the library is already checked.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

ROOT = Path(__file__).parents[2]
CONFIG = f"""[mypy]
strict = True
allow_redefinition = True
plugins = typedtensor.mypy_plugin
mypy_path = {ROOT}, {ROOT}/tests/mypy_plugin/libraries
follow_imports = silent
"""
# einops and jaxtyping import PyTorch where it is installed, which takes mypy a minute to read.
WITHOUT_TORCH = "[mypy-torch.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"


class Error(NamedTuple):
    line: int
    code: str
    message: str
    note: str


def check(sources, *flags, config=CONFIG):
    """Map each module's name to its errors. The modules may import each other."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        copy_cache(folder)
        write(folder, sources, config)
        return parse(sources, run(folder, "mypy", "--output=json", *flags, *files(sources)))


def marked(source):
    """The lines and codes of the errors that a program expects."""
    return {
        (number, code)
        for number, line in enumerate(source.splitlines(), 1)
        for codes in re.findall(r"# error: ([\w -]+)$", line)
        for code in codes.split()
    }


def found(errors):
    return {(error.line, error.code) for error in errors}


def files(sources):
    return [f"{name}.py" for name in sources]


def write(folder, sources, config=CONFIG):
    (folder / "mypy.ini").write_text(config)
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source, encoding="utf-8")


def run(folder, module, *arguments):
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    assert not done.stderr, done.stderr
    return done.stdout


def parse(sources, output):
    errors = {name: [] for name in sources}
    for report in (json.loads(line) for line in output.splitlines() if line.startswith("{")):
        if report["severity"] == "error":
            error = Error(report["line"], report["code"], report["message"], report["hint"] or "")
            errors[Path(report["file"]).stem].append(error)
    return errors


def copy_cache(folder):
    with FileLock(_library_cache().with_suffix(".lock")):
        shutil.copytree(_library_cache() / ".mypy_cache", folder / ".mypy_cache")


@cache
def _library_cache():
    folder = ROOT / ".mypy_cache" / "plugin-tests"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        write(folder, {"warm_up": "import typedtensor\nfrom typedtensor import nn, optim\n"})
        run(folder, "mypy", "warm_up.py")
    return folder
