"""Hold what mypy says of generated functions against their runs."""

import json
import re
import sys
import tempfile
import traceback
import warnings
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from tests.generated.flows.scope import SIZE_NAMES
from tests.mypy_plugin import harness

WRONG, REFUSED, SILENT, CRASHED = "wrong type", "refused", "silent loss", "crash"
# The generator's own fault, or the library's: every program is meant to run.
RAISED = "raised"
# A wrong type that docs/static-limits.md owns up to: twice `N//2` is `N`, though `N` is odd.
ROUNDED = "rounded as documented"
UNTRACKED = "tensor-untracked"
# mypy prints the traceback, and then names the line on stderr.
CRASH = re.compile(
    r"^(?P<cause>\w+(Error|Exception).*)$[\s\S]*?\.py:(?P<line>\d+): error: INT", re.M
)
PRELUDE = f"""\
# mypy: enable-error-code="{UNTRACKED}"
from dataclasses import dataclass, field
from typing import Any, Literal as L, TypeVar, TypeVarTuple, reveal_type
{"; ".join(f'{name} = TypeVar("{name}", bound=int)' for name in SIZE_NAMES)}
Ts = TypeVarTuple("Ts")
@dataclass
class Inner:
    width: int = 1
@dataclass
class Config:
    width: int = 1
    depth: int = 1
    bias: bool = False
    inner: Inner = field(default_factory=Inner)
"""
# From the least that a type can lose to the most.
LOSSES = {"int": 1, "?": 2, "...": 3, "Any": 4}
LOST = ("nothing", "plain size", "size", "rank", "tensor")


class Finding(NamedTuple):
    check: str
    kind: str
    detail: str
    program: object
    line: object

    @property
    def title(self):
        return f"{self.check}: {self.kind}"


def header(library):
    return PRELUDE + library.header


def judge(programs, library):
    """The first finding of each check in each program, and counts of what was compared."""
    first = header(library).count("\n") + 1
    lines = dict(enumerate((line for program in programs for line in program.lines), first))
    source = header(library) + "".join(f"{line.code}\n" for line in lines.values())
    try:
        errors, types, rounded = ask_mypy(source, library)
    except AssertionError as failure:
        if not (crash := CRASH.search(str(failure))):
            raise
        line, cause = lines[int(crash["line"])], crash["cause"]
        findings, counts = judge([p for p in programs if line not in p.lines], library)
        crashed = next(program for program in programs if line in program.lines)
        finding = Finding(CRASHED, cause.partition(":")[0], cause, crashed, line)
        return [finding, *findings], counts + Counter(programs=1)
    in_header = [error for error in errors if error.line < first and error.code != UNTRACKED]
    assert not in_header, in_header
    said = defaultdict(list)
    for error in errors:
        said[lines.get(error.line)].append(error)
    types = {lines[int(number)]: arms for number, arms in types.items()}
    findings, runner = [], Runner(source, library, lines, types, set(map(lines.get, rounded)))
    for program in programs:
        # After a refusal, mypy's types are only its way of carrying on.
        refusal = next(refusals(program, said), None)
        found = [runner.first_fault(program), next(silent_losses(program, said, types), None)]
        raised = found[0] and found[0].check == RAISED
        findings += filter(None, found[:1] if raised else [refusal] if refusal else found)
    losses = Counter(loss(arms) for arms in types.values())
    counts = {"programs": len(programs), "types": len(types), "exact types": losses[0]}
    return findings, Counter(counts) + runner.tally


def ask_mypy(source, library):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        harness.copy_cache(folder)
        harness.write(folder, {"flows": source}, harness.CONFIG + library.settings)
        (folder / "inferred.py").write_text(Path(__file__).with_name("inferred.py").read_text())
        answer = json.loads(harness.run(folder, "inferred", "flows.py"))
    return harness.parse(["flows"], answer["errors"])["flows"], answer["types"], answer["rounded"]


def refusals(program, said):
    for line in program.lines:
        for error in said[line]:
            if error.code != UNTRACKED:
                detail = f"{error.message} [{error.code}]"
                yield Finding(REFUSED, f"{error.code} at {line.step}", detail, program, line)


def loss(arms):
    """The worst loss in a type, as its place in `LOST`."""
    axes = [axis for arm in arms for axis in (arm[1] if arm else ["Any"])]
    return max((LOSSES.get(axis, 0) for axis in axes), default=0)


def silent_losses(program, said, types):
    """Values that have lost more than their inputs, with no report where they were made."""
    for line in program.lines:
        inherited = max((loss(types.get(source, [])) for source in line.sources), default=0)
        lost = loss(types.get(line, []))
        reports = (error for maker in line.made_by for error in said[maker])
        if lost > max(inherited, line.declares_int) and UNTRACKED not in (e.code for e in reports):
            kind = f"{LOST[lost]} from {line.step}"
            yield Finding(SILENT, kind, f"{shown(types[line])}, unreported", program, line)


def shown(arms):
    text = " | ".join(f"({', '.join(arm[1])})" if arm else "no tensor" for arm in arms)
    return re.sub(r"size\('(.*?)(@.*?)?'\)", r"\1", text)


class Runner:
    """Runs programs with a `reveal_type` that compares each value with mypy's type for it."""

    def __init__(self, source, library, lines, types, rounded):
        self.rounded = rounded
        self.library, self.lines, self.types, self.tally = library, lines, types, Counter()
        self.names = vars(ModuleType(__name__))
        exec(compile(source, "flows.py", "exec", dont_inherit=True), self.names)
        self.names["reveal_type"] = self.compare

    def first_fault(self, program):
        self.program, self.faults = program, []
        self.functions = {function.name: function for function in program.functions}
        for values in program.calls():
            self.calls, self.values = {}, values
            self.tally["runs"] += 1
            try:
                with warnings.catch_warnings(action="ignore"):
                    self.names[program.main.name](**self.arguments(values))
            except Exception as error:
                numbers = [n for f, n in traceback.walk_tb(error.__traceback__) if self.is_ours(f)]
                line = self.lines[numbers[-1]]
                return Finding(RAISED, line.step, f"{error!r} with {values}", program, line)
        return next(iter(self.faults), None)

    def is_ours(self, frame):
        return frame.f_globals is self.names and frame.f_code.co_name in self.functions

    def arguments(self, values):
        made = {}
        for code, value in values.items():
            name, dot, _ = code.partition(".")
            if dot:
                made.setdefault(name, self.names["Config"]())
                exec(compiled(f"{code} = {value}", "exec"), {}, made)
            elif isinstance(value, tuple):
                ones = self.library.spellings["ones"][0].format(shape="shape")
                made[name] = eval(compiled(ones), self.names, {"shape": value})
            else:
                made[name] = value
        return made

    def compare(self, tensor):
        frame = sys._getframe(1)
        if frame not in self.calls:
            self.calls[frame] = Call(frame, self.functions[frame.f_code.co_name])
        line, call = self.lines[frame.f_lineno], self.calls[frame]
        dtype = re.search(r"(float|int)\d+", str(tensor.dtype))[0]
        arms = self.types.get(line, [])
        matches = [
            new
            for arm in arms
            if (new := call.match(arm, dtype, tuple(tensor.shape), self.tally)) is not None
        ]
        self.tally["values compared"] += 1
        if len(matches) == 1:
            call.known |= matches[0]
        elif not matches:
            detail = (
                f"{shown(arms) or 'unreachable'}, but {dtype} {tensor.shape} with {self.values}"
            )
            check = ROUNDED if self.rounded.intersection(line.made_by[-1:]) else WRONG
            self.faults.append(Finding(check, line.step, detail, self.program, line))


class Call:
    """The values of size symbols in one call of a function.

    A size variable has the value that the arguments give it. A plain size is named after an
    expression, which is evaluated if the function never changes it. Any other symbol must keep the
    value that it is first seen with.
    """

    def __init__(self, frame, function):
        self.frame, self.function = frame, function
        self.known = {
            name: eval(compiled(anchor), {}, frame.f_locals)
            for name, anchor in function.anchors.items()
        }

    def match(self, arm, dtype, shape, tally):
        """The new values of symbols with which the arm describes the tensor; None if it cannot."""
        if arm is None:
            return {}
        dtypes, axes = arm
        if "..." in axes and len(shape) >= len(axes) - 1:
            gap = axes.index("...")
            axes = [*axes[:gap], *["?"] * (len(shape) - len(axes) + 1), *axes[gap + 1 :]]
        if dtype not in dtypes or len(axes) != len(shape):
            return None
        new = {}

        def size(name):
            return new[name] if name in new else self.value(name)

        for axis, real in zip(axes, shape, strict=True):
            try:
                if axis not in LOSSES and eval(compiled(axis), {"size": size}) != real:
                    return None
            except (ZeroDivisionError, IndexError):
                # The arm is that of another path.
                return None
            except KeyError as unknown:
                (name,) = unknown.args
                if axis == f"size({name!r})":
                    new[name] = real
                else:
                    tally["sizes not evaluated"] += 1
        return new

    def value(self, name):
        code, at, _ = name.partition("@")
        root = re.match(r"(len\()?(\w*)", code)[2]
        if at and root in self.frame.f_locals and root not in self.function.changed_names:
            return eval(compiled(code), {}, self.frame.f_locals)
        return self.known[name]


@cache
def compiled(code, mode="eval"):
    return compile(code, "<size>", mode)
