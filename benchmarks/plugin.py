"""What the mypy plugin adds to mypy's time, and how that time grows with the code.

    python benchmarks/plugin.py [--lines 5000] [--repeats 3] [--only tensors|plain|growth]

Each program is checked with and without the plugin, in turn, and the least CPU time counts. In a
first run mypy's cache is empty. After an edit it holds all but the program.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
CONFIG = f"""[mypy]
strict = True
allow_redefinition = True
mypy_path = {ROOT}
follow_imports = silent
"""

TENSOR_HEADER = """\
import math
from typing import Generic, Literal, TypeVar
import typedtensor as tt
from typedtensor import Shape, Tensor, float32, int64, nn
B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
D = TypeVar("D", bound=int)
H = TypeVar("H", bound=int)
Features = Tensor[float32, Shape[B, T, D]]
"""
TENSOR_UNIT = """
def normalized_{n}(x: Features[B, T, D]) -> Features[B, T, D]:
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred**2).mean(axis=-1, keepdims=True)
    return centred / tt.sqrt(variance + 1e-5)

class Attention{n}(nn.Module, Generic[D, H]):
    def __init__(self, width: D, heads: H) -> None:
        self.heads = heads
        self.mix = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def __call__(self, x: Features[B, T, D]) -> Features[B, T, D]:
        b, t, d = x.shape
        head = d // self.heads
        mixed = self.mix(normalized_{n}(x)).reshape(b, t, 3, self.heads, head)
        q, k, v = tt.unstack(mixed.permute(2, 0, 3, 1, 4))
        weights = tt.softmax(q @ k.mT / math.sqrt(head), axis=-1)
        return x + self.out((weights @ v).swapaxes(1, 2).reshape(b, t, d))

def loss_{n}(ids: Tensor[int64, Shape[B, T]]) -> Tensor[float32, Shape[()]]:
    table = nn.Embedding({n} + 100, 64)
    features = Attention{n}(64, 4)(table(ids[:, :-1]))
    logits = features @ table.weight.T
    return nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())
"""
PLAIN_HEADER = "import json\nfrom dataclasses import dataclass, field\nfrom pathlib import Path\n"
PLAIN_UNIT = """
@dataclass
class Account{n}:
    name: str
    entries: list[tuple[str, float]] = field(default_factory=list)

    def add(self, label: str, amount: float) -> None:
        self.entries.append((label.strip().lower(), round(amount, 2)))

    def totals(self) -> dict[str, float]:
        totals: dict[str, float] = {{}}
        for label, amount in self.entries:
            totals[label] = totals.get(label, 0.0) + amount
        return totals

def load_{n}(path: Path) -> Account{n}:
    account = Account{n}(path.stem)
    for row in json.loads(path.read_text()):
        account.add(str(row["label"]), float(row["amount"]))
    return account

def report_{n}(paths: list[Path]) -> str:
    accounts = [load_{n}(path) for path in paths if path.suffix == ".json"]
    lines = [f"{{a.name}}: {{sum(a.totals().values()):.2f}}" for a in accounts]
    return "\\n".join(sorted(lines, key=len))
"""


def program(header: str, unit: str, lines: int) -> str:
    return header + "".join(unit.format(n=n) for n in range(lines // unit.count("\n")))


def cpu_seconds(folder: Path, source: str, *, plugin: bool, first: bool = False) -> float:
    """The time of one mypy run on a program that it has not seen."""
    (folder / "program.py").write_text(f"{source}# {time.time_ns()}\n")
    (folder / "mypy.ini").write_text(CONFIG + "plugins = typedtensor.mypy_plugin\n" * plugin)
    cache = folder / f"cache-{plugin}"
    if first:
        shutil.rmtree(cache, ignore_errors=True)
    # An installed package has its bytecode compiled, whatever this shell says.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", f"--cache-dir={cache}", "program.py"],
        cwd=folder,
        env=os.environ | bytecode,
        capture_output=True,
        text=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Alone, mypy cannot follow the shapes, and may complain.
    if done.returncode > (not plugin):
        sys.exit(done.stdout[-2000:] + done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def overhead(folder: Path, name: str, source: str, repeats: int) -> None:
    for when, first in (("first run", True), ("after an edit", False)):
        runs = [
            [cpu_seconds(folder, source, plugin=plugin, first=first) for plugin in (False, True)]
            for _ in range(repeats)
        ]
        alone, plugged = map(min, zip(*runs, strict=True))
        print(
            f"{name}, {when}: {alone:.2f} s alone, "
            f"{plugged:.2f} s with the plugin ({plugged / alone - 1:+.0%})"
        )


def growth(folder: Path, lines: int, repeats: int) -> None:
    cpu_seconds(folder, TENSOR_HEADER, plugin=True)
    sources = [program(TENSOR_HEADER, TENSOR_UNIT, count) for count in (0, lines // 5, lines * 2)]
    empty, tenth, whole = (
        min(cpu_seconds(folder, source, plugin=True) for _ in range(repeats)) for source in sources
    )
    factor = (whole - empty) / (tenth - empty)
    print(f"ten times the tensor code takes {factor:.1f} times as long, start-up aside")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=("tensors", "plain", "growth"))
    parser.add_argument("--lines", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    lines, repeats = options.lines, options.repeats
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        cpu_seconds(folder, "", plugin=True)  # compiles the bytecode
        if options.only in (None, "tensors"):
            source = program(TENSOR_HEADER, TENSOR_UNIT, lines)
            overhead(folder, f"{lines} lines of tensor code", source, repeats)
        if options.only in (None, "plain"):
            source = program(PLAIN_HEADER, PLAIN_UNIT, lines)
            overhead(folder, f"{lines} lines without tensors", source, repeats)
        if options.only in (None, "growth"):
            growth(folder, lines, repeats)


if __name__ == "__main__":
    main()
