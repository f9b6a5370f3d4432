"""Random programs that are run, and then checked by mypy against what the run did.

For a long run: `python -m tests.generated.programs FIRST_SEED COUNT`.
"""

import math
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import typedtensor as tt
from tests.generated.arguments import DTYPES, Arguments, fresh
from tests.generated.templates import FAMILIES
from typedtensor import nn
from typedtensor._rules.reshaping import NewAxisError

ROOT = Path(__file__).parents[2]
HEADER = """\
from typing import Literal as L, assert_type
import typedtensor as tt
from typedtensor import Tensor, nn
from typedtensor.nn import functional as F
"""
CONFIG = f"""\
[mypy]
plugins = typedtensor.mypy_plugin
mypy_path = {ROOT}:{ROOT / "stubs"}
follow_imports = silent
disable_error_code = tensor-broadcast, tensor-reshape
"""
CODES = {
    tt.ShapeError: {"tensor-shape"},
    tt.DTypeError: {"tensor-dtype"},
    NewAxisError: {"tensor-shape"},
    IndexError: {"tensor-shape", "tensor-dtype"},
}
# These depend on values, such as a singular matrix or an integer to a negative power.
ABOUT_VALUES = (np.linalg.LinAlgError, OverflowError, ValueError)
ASSIGNMENT = re.compile(r"v\d+(\[.*\])? \S{0,2}(?<![=!<>])= ")


class Line(NamedTuple):
    """A line of a program, and the exception that it raised, if any."""

    code: str
    raised: Exception | None = None


class Program:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines = [Line(f"def program_{seed}() -> None:")]
        self.scope = {"tt": tt, "nn": nn, "F": nn.functional}
        self.shapes = {}
        tt.manual_seed(seed)
        for _ in range(self.rng.randint(3, 7)):
            (family,) = self.rng.choices(FAMILIES, [family.weight for family in FAMILIES])
            name = self.input_for(family)
            arguments = Arguments(
                self.rng, name, self.shapes[name], dtype_of(self.scope[name]), self.shapes
            )
            self.step(self.rng.choice(family.templates).format_map(arguments), family.exact)

    def input_for(self, family):
        """The latest result if it suits the family, and now and then even if it does not."""
        for name, shape in reversed(self.shapes.items()):
            is_floating = dtype_of(self.scope[name]) == "float32"
            suits = len(shape) in family.ranks and (is_floating or not family.floating)
            if (suits or self.rng.random() < 0.1) and (all(shape) or not family.nonempty):
                return name
        rank = self.rng.choice(family.ranks[:5])
        shape = [self.rng.randint(1, 6) for _ in range(rank)]
        return self.step(fresh(shape, "float32" if family.floating else self.rng.choice(DTYPES)))

    def step(self, code, exact=True):
        name = f"v{len(self.lines)}"
        statement = code if ASSIGNMENT.match(code) else f"{name} = {code}"
        try:
            with tt.no_grad(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                exec(statement, self.scope)
        except Exception as error:
            if type(error) in CODES or not isinstance(error, ABOUT_VALUES):
                self.lines.append(Line(f"    {code}", error))
            return None
        self.lines.append(Line(f"    {statement}"))
        if name in self.scope:
            result = self.scope[name]
            sizes = ", ".join(f"L[{size}]" for size in result.shape) or "()"
            hint = f"Tensor[tt.{dtype_of(result)}, tuple[{sizes}]]"
            claim = f"assert_type({name}, {hint})" if exact else f"fits_{name}: {hint} = {name}"
            self.lines.append(Line(f"    {claim}"))
            if exact and math.prod(result.shape) < 2000 and result.ndim < 7:
                self.shapes[name] = result.shape
        return name


def dtype_of(tensor):
    return tensor.dtype.__name__


def generate(seeds):
    lines = [Line(code) for code in HEADER.splitlines()]
    for seed in seeds:
        lines += Program(seed).lines
    return lines


def disagreements(lines, folder):
    """Each place where mypy and the run disagree: the first in a program, as the rest follow."""
    (folder / "programs.py").write_text("".join(f"{line.code}\n" for line in lines))
    (folder / "mypy.ini").write_text(CONFIG)
    mypy = subprocess.run(
        [sys.executable, "-m", "mypy", "programs.py"], cwd=folder, capture_output=True, text=True
    )
    assert mypy.returncode < 2, mypy.stdout[-2000:] + mypy.stderr[-4000:]
    reports = {}
    for number, message, code in re.findall(
        r"programs.py:(\d+): error: (.*)  \[(.*)\]", mypy.stdout
    ):
        reports.setdefault(int(number) - 1, {})[code] = message
    found = {}
    program = None
    for number, (code, raised) in enumerate(lines):
        program = code if code.startswith("def ") else program
        reported = reports.get(number, {})
        if not (reported.keys() & CODES.get(type(raised), set()) if raised else not reported):
            step = lines[number - 1].code if re.match(r" +(assert_type|fits_)", code) else code
            found.setdefault(program, f"{program}\n{step}\n  run: {raised!r}\n  mypy: {reported}")
    return list(found.values())


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as temporary:
        source = generate(range(first, first + count))
        problems = disagreements(source, Path(temporary))
    refused = sum(line.raised is not None for line in source)
    print(*problems, sep="\n")
    print(f"{count} programs, {len(source)} lines, {refused} refused, {len(problems)} disagree")
    sys.exit(bool(problems))
