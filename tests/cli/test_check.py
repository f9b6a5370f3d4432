"""The command from end to end. Most cases share one project, and so one run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.command import check, expected, findings, write

NUMPY = "import numpy as np\n"
BUG = NUMPY + "np.zeros(3) + np.zeros(4)  # error: tensor-shape\n"


def giving(size):
    return (
        f"{NUMPY}from jaxtyping import Float\n"
        f"def vector() -> Float[np.ndarray, '{size}']:\n    return np.zeros({size})\n"
    )


def using(statement, size):
    """A module that is wrong on just one line if it imports a vector of this size."""
    return (
        f"{NUMPY}{statement}\nvector() + np.zeros({size})\n"
        f"vector() + np.zeros({size + 1})  # error: tensor-shape\n"
    )


CASES = {
    "functions without annotations": {
        "plain.py": """
            import numpy as np
            def untyped(scale):
                x = np.zeros((3, 4))
                x = x.T
                return x @ x  # error: tensor-shape
        """
    },
    "errors that a test expects": {
        "expecting.py": """
            import numpy as np, pytest
            def test(self):
                with pytest.raises(ValueError):
                    np.zeros(3) + np.zeros(4)
                self.assertRaises(IndexError, lambda: np.zeros(3)[3])
                with np.errstate(all="raise"):
                    np.zeros(3) + np.zeros(4)  # error: tensor-shape
        """
    },
    "an array for a float": {
        "unreduced.py": """
            import numpy as np
            def loss(is_reduced) -> float:
                if is_reduced:
                    return np.ones(3).sum()
                return np.ones(3)  # error: return-value
        """
    },
    "errors that are not about shapes": {
        "untidy.py": """
            import numpy as np, not_installed
            from jaxtyping import Float
            count: int = "three"
            kind = 3  # type: one of several
            def f(x: Float[np.ndarray, "n"], name: str, gap: Float[np.ndarray, "n"] | None) -> str:
                reveal_type(x)
                f("x", x, None)
                f(gap, name, None)
                y: Float[np.ndarray, "n"] = name
                not_installed.anything(x).missing, name.missing, undefined
                x[0, 0]  # type: ignore[attr-defined]  # error: tensor-shape
                return x
            def g(x: Float[np.ndarray, "n"] | None) -> Float[np.ndarray, "n"]:
                return x
        """
    },
    "mypy's own codes": {
        "declared.py": """
            import numpy as np
            from jaxtyping import Float
            from numpy.typing import NDArray
            def f(x: Float[np.ndarray, "b d"]) -> Float[np.ndarray, "b d"]:
                y: Float[np.ndarray, "b d"] = x.T  # error: assignment
                ids: NDArray[np.int64] = np.zeros(3)  # error: assignment
                return x.T  # error: return-value
            def g(x: Float[np.ndarray, "3"] = np.zeros(4)) -> NDArray[np.bool]:  # error: assignment
                return np.zeros(3)  # error: return-value
            class State:
                declared: Float[np.ndarray, "3"]
                def __init__(self):
                    self.inferred = np.zeros(3)
                    self.history = [np.zeros(3)]
                def grow(self):
                    self.declared = np.zeros(4)  # error: assignment
                    self.inferred = np.zeros(4)
                    self.history.append(np.zeros(4))
            def rebound(x: Float[np.ndarray, "b d"], y: Float[np.ndarray, "n d"]) -> None:
                z: Float[np.ndarray, "b d"] = x
                z = z.sum(0)
                assert x.shape[0] == y.shape[0]
                same: Float[np.ndarray, "b d"] = y
        """
    },
    "comments": {
        "silenced.py": """
            import numpy as np
            from jaxtyping import Float
            np.zeros(3) + np.zeros(4)  # type: ignore[tensor-shape]
            np.zeros(3) + np.zeros(4)  # type: ignore
            def f(x: Float[np.ndarray, "b d"]) -> Float[np.ndarray, "b d"]:
                y: Float[np.ndarray, "b"] = x  # type: ignore[assignment]
                return x.T  # type: ignore[return-value]
        """,
        "switched_off.py": '# mypy: disable-error-code="tensor-shape"\n' + BUG.partition("#")[0],
    },
    "files that cannot be parsed": {
        "old.py": "\nprint 'two'  # error: syntax\n",
        "bytes.py": b"x = '\xff'  # error: syntax\n",
        "imports_old.py": f"import old\n{BUG}",
    },
    "unusual files": {
        "latin.py": b"\n# coding: latin-1\n'\xe9'\n" + BUG.encode(),
        "windows.py": b"\xef\xbb\xbf" + BUG.encode(),
        "my scripts/1st-try.v2.py": BUG,
        "empty.py": "",
        "__main__.py": BUG,
    },
    "syntax that is newer than Python 3.11": {
        "modern.py": """
            import numpy as np
            from jaxtyping import Float
            type Rows = Float[np.ndarray, "b d"]
            def f[T = str](x: Rows, tag: T):
                print(f"{"nested"}", t"{tag}")
                try:
                    return x.sum(axis=2)  # error: tensor-shape
                except KeyError, IndexError:
                    pass
        """
    },
    "one name for two modules": {
        "first/shared.py": giving(3),
        "first/main.py": using("from shared import vector", 3),
        "second/shared.py": giving(5),
        "second/main.py": using("from shared import vector", 5),
    },
    "two names for one module": {
        "space/parts.py": giving(7) + BUG,
        "space/near.py": using("from parts import vector", 7),
        "space/dotted.py": using("from .parts import vector", 7),
        "far.py": using("from space.parts import vector", 7),
    },
    "src": {
        "src/package/__init__.py": "from .inner import vector",
        "src/package/inner.py": giving(9),
        "tests/test_package.py": using("from package import vector", 9),
    },
    "names of libraries": {"compat/numpy.py": BUG, "compat/types.py": BUG, "compat/user.py": BUG},
    "the project's own settings": {
        "mypy.ini": "[mypy]\nignore_errors = True\nplugins = plugin.py\nexclude = .*\n",
        "pyproject.toml": "[tool.mypy]\nstrict = true\n",
        "plugin.py": "raise SystemExit(9)",
    },
}
PROJECT = {name: text for files in CASES.values() for name, text in files.items()}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return findings(write(tmp_path_factory.mktemp("project"), PROJECT), ".")


def test_a_project_as_it_stands(found):
    for case, files in CASES.items():
        assert {finding for finding in found if finding[0] in files} == expected(files), case


def test_text_and_status_follow_an_edit_of_an_imported_file(tmp_path):
    write(tmp_path, {"main.py": using("from parts import vector", 3), "parts.py": giving(4) + BUG})
    before = (tmp_path / "parts.py").stat()
    assert check(tmp_path, "main.py").stdout.startswith("main.py:3: error:")
    # Neither the size of the file nor its time shows this edit.
    write(tmp_path, {"parts.py": giving(1) + BUG})
    os.utime(tmp_path / "parts.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    done = check(tmp_path, "main.py")
    assert (done.returncode, done.stdout) == (0, "Found 0 errors (checked 1 file)\n")


def test_codes_are_switched_on_and_off(tmp_path):
    write(tmp_path, {"a.py": f"{BUG}x = np.zeros(3)\nx[x > 0]\n"})
    flags = ["--enable", "tensor-untracked", "--disable", "tensor-shape,assignment"]
    assert findings(tmp_path, "a.py", *flags) == {("a.py", 4, "tensor-untracked")}


def test_runs_at_one_time_keep_to_their_own_modules(tmp_path):
    projects = {
        tmp_path / str(size): {"m.py": giving(size), "a.py": using("from m import vector", size)}
        for size in (3, 4)
    }
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda folder: findings(write(folder, projects[folder]), "."), projects)
        assert list(runs) == [*map(expected, projects.values())]


def test_nothing_in_the_working_directory_is_run(tmp_path):
    # What Python imports to start any `-m` module is beyond that module's reach.
    write(tmp_path, {"probe.py": "import sys\nprint(*sys.modules)"})
    early = subprocess.check_output([sys.executable, "-m", "probe"], cwd=tmp_path, text=True)
    names = {"typing", "argparse", "json", "ast", "sqlite3", "pathlib", "mypy", "filelock"}
    names |= {"numpy", "orjson", "librt", "mypy_extensions", "typing_extensions"}
    traps = {f"{name}.py": "open('ran', 'w')" for name in names - {*early.split()}}
    write(tmp_path, traps | {"a.py": f"open('ran', 'w')\n{BUG}"})
    path = os.pathsep.join([os.curdir, os.environ.get("PYTHONPATH", "")])
    found = findings(tmp_path, ".", env=os.environ | {"PYTHONPATH": path})
    assert found == {("a.py", 3, "tensor-shape")}
    assert not (tmp_path / "ran").exists()


def test_a_file_that_crashes_the_checker_is_named_and_the_rest_are_checked(tmp_path):
    program = """if True:
        from typedtensor.__main__ import main
        from typedtensor.mypy_plugin import TensorPlugin

        usual = TensorPlugin.get_function_hook
        TensorPlugin.get_function_hook = lambda s, n: 1 / 0 if "fatal" in n else usual(s, n)
        main()
    """
    assert not findings(write(tmp_path, {"a.py": ""}), ".")
    files = {
        "a.py": f"{NUMPY}def fatal(): ...\ndef f():  # error: crash\n  fatal()\n  np.ones(3)[3]",
        "b.py": BUG,
    }
    found = findings(write(tmp_path, files), ".", program=(sys.executable, "-c", program))
    assert found == expected(files)
    # As after Ctrl-C, a file that was left half checked does not get its earlier findings back.
    assert findings(tmp_path, "a.py") == {("a.py", 5, "tensor-shape")}
