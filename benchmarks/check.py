"""How long `typedtensor check` takes on a PyTorch project, beside mypy without the plugin.

    python benchmarks/check.py [--lines 5000] [--files 20] [--repeats 3]

The two tools run in turn, each with a cache of its own. The least elapsed time counts, and CPU
time stands beside it. Every edit plants a shape bug, which the command must report.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

ROOT = Path(__file__).parents[1]
TOOLS = {
    "typedtensor check": ["typedtensor", "check"],
    "mypy alone": ["mypy", "--check-untyped-defs", "--allow-redefinition"],
}

CONFIG = """\
from dataclasses import dataclass

@dataclass
class Config:
    vocabulary: int = 1000
    width: int = 64
    heads: int = 4
"""
HEADER = """\
import math
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn
from .config import Config
"""
UNIT = """
class Attention{n}(nn.Module):
    def __init__(self, config: Config):
        super().__init__()
        self.heads = config.heads
        self.mix = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)

    def forward(self, x: Float[Tensor, "b t d"]) -> Float[Tensor, "b t d"]:
        b, t, d = x.shape
        q, k, v = self.mix(x).chunk(3, dim=-1)
        q = q.view(b, t, self.heads, d // self.heads).transpose(1, 2)
        k = k.view(b, t, self.heads, d // self.heads).transpose(1, 2)
        v = v.view(b, t, self.heads, d // self.heads).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) / math.sqrt(d // self.heads)
        scores = scores.masked_fill(torch.ones(t, t).tril() == 0, -math.inf)
        return self.out((scores.softmax(-1) @ v).transpose(1, 2).reshape(b, t, d))

class Model{n}(nn.Module):
    def __init__(self, config: Config):
        super().__init__()
        self.table = nn.Embedding(config.vocabulary, config.width)
        self.norm = nn.LayerNorm(config.width)
        self.attention = Attention{n}(config)
        self.head = nn.Linear(config.width, config.vocabulary)

    def forward(self, ids: Int[Tensor, "b t"]) -> Float[Tensor, "b t v"]:
        x = self.table(ids)
        x = x + self.attention(self.norm(x))
        return self.head(F.gelu(x))

def train_{n}(config, steps):
    model, losses = Model{n}(config), []
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(steps):
        ids = torch.randint(0, 1000, (8, 33))
        loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return sum(losses) / len(losses)
"""
BUG = "\ndef planted_{n}():\n    return torch.zeros(3) + torch.zeros(4)\n"


def write_project(package: Path, lines: int, files: int) -> None:
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "config.py").write_text(CONFIG)
    units = [UNIT.format(n=n) for n in range(lines // UNIT.count("\n"))]
    for number in range(files):
        (package / f"part_{number}.py").write_text(HEADER + "".join(units[number::files]))


def append(file: Path, text: str) -> None:
    file.write_text(file.read_text() + text)


def seconds(tool: str, package: Path, home: Path, bugs: int) -> tuple[float, float]:
    """The elapsed and CPU time of one run."""
    # An installed package has its bytecode compiled, whatever this shell says.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home / "bytecode")}
    command = [sys.executable, "-m", *TOOLS[tool], f"--cache-dir={home / tool}", package.name]
    environment = os.environ | bytecode | {"PYTHONPATH": str(ROOT)}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, cwd=package.parent, env=environment, capture_output=True, text=True
    )
    elapsed, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    is_right = tool == "mypy alone" or done.stdout.count(": error: ") == bugs
    if done.returncode > 1 or done.stderr or not is_right:
        sys.exit(f"{tool}, with {bugs} bugs planted:\n{done.stdout[-2000:]}{done.stderr}")
    return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def situations(home: Path, lines: int, files: int, repeats: int) -> Iterator[tuple[str, Path, int]]:
    """Set each up in turn, and give its name, its package and the number of bugs in that."""
    for number in range(repeats + 1):
        package = home / f"project_{number}" / f"package_{number}"
        write_project(package, lines, files)
        yield f"first run in a new {'project' if number else 'environment'}", package, 0
    bugs = count(1)
    for _ in range(repeats):
        yield "nothing changed", package, 0
    for edited in "one model", "a module that all import":
        for _ in range(repeats):
            bug = next(bugs)
            append(package / "part_0.py", BUG.format(n=bug))
            if edited != "one model":
                append(package / "config.py", f"    option_{bug}: int = 0\n")
            yield f"after an edit of {edited}", package, bug


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, default=5000)
    parser.add_argument("--files", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    times: dict[str, list[list[tuple[float, float]]]] = {}
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        for name, package, bugs in situations(home, options.lines, options.files, options.repeats):
            times.setdefault(name, []).append([seconds(t, package, home, bugs) for t in TOOLS])
    for name, runs in times.items():
        (ours, our_cpu), (theirs, their_cpu) = map(min, zip(*runs, strict=True))
        print(
            f"{name}: {ours:.1f} s ({our_cpu:.1f} s of CPU); "
            f"mypy alone {theirs:.1f} s ({their_cpu:.1f} s); {ours / theirs:.2f}x"
        )


if __name__ == "__main__":
    main()
