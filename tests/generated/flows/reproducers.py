"""Cut a program down to the lines that one finding depends on."""

import copy
import re

from tests.generated.flows.scope import Function, Line

GUARDS = ("assert ", "raise ", "continue", "break")


def reduced(finding):
    """The finding in a smaller program that computes the same at its line."""
    program = copy.copy(finding.program)
    owner = next(f for f in program.functions if finding.line in f.lines())
    calls = (line for line in program.main.body if f"{owner.name}(" in line.code)
    program.main = sliced(program.main, next(calls, finding.line))
    used = set().union(*map(names, program.main.body))
    # A helper keeps its parameters and its result, which its call needs.
    program.helpers = [
        sliced(helper, helper.body[-1], finding.line, keeps_parameters=True)
        for helper in program.helpers
        if helper.name in used
    ]
    program.arguments = {
        code: at
        for code, at in program.arguments.items()
        if code.partition(".")[0] in program.main.hints
    }
    return finding._replace(program=program)


def text(finding):
    """The program with the faulty line marked, and without the other `reveal_type`s."""
    return "".join(
        f"{line.code}  # <- {finding.detail}\n" if line is finding.line else f"{line.code}\n"
        for line in finding.program.lines
        if line is finding.line or not is_reveal(line)
    )


def sliced(function, *goals, keeps_parameters=False):
    body, headers = function.body, enclosing(function.body)
    kept = {goal for goal in goals if goal in body or goal in function.entry}
    last = max((body.index(goal) for goal in kept if goal in body), default=-1)
    loops = {header for goal in kept for header in headers.get(goal, ()) if is_loop(header)}
    reaching = [line for place, line in enumerate(body) if place < last or loops & headers[line]]
    while True:
        kept = kept.union(*(headers.get(line, ()) for line in kept))
        needed = set().union(*map(names, kept))
        more = {line for line in reaching if subjects(line, headers[line]) & needed} - kept
        if not more:
            break
        kept |= more
    # A size variable takes its value from the parameter that first has it.
    variables = re.findall(r"\b[A-Z]\b", " ".join(function.hints.get(name, "") for name in needed))
    needed = needed.union(*(words(function.anchors.get(size, "")) for size in variables))
    hints = {name: h for name, h in function.hints.items() if keeps_parameters or name in needed}
    anchors = {size: code for size, code in function.anchors.items() if words(code) & set(hints)}
    entry = [line for line in function.entry if names(line) & set(hints)]
    lines = [line for line in body if line in kept]
    return Function(function.name, hints, anchors, entry, filled(lines), function.returns)


def enclosing(body):
    """For each line, the lines that open its blocks. An `else` counts its `if` among them."""
    headers, latest = {}, {}
    for line in body:
        depth = indent(line)
        parent = latest.get(depth if line.code.strip() == "else:" else depth - 4)
        headers[line] = {parent, *headers[parent]} if parent else set()
        if line.code.endswith(":"):
            latest[depth] = line
    return headers


def subjects(line, headers):
    """The names whose values the line changes, reveals or tells something about."""
    code = line.code.strip()
    if code == "return" or code.startswith(GUARDS):
        return names(line).union(*map(names, headers))
    changed = re.match(r"reveal_type\(\w+|\w+(?=\.append)|[\w., ]+(?= [+*]?= )", code)
    return words(changed[0]) if changed else set()


def filled(lines):
    """The lines, with `pass` in each block that is left empty."""
    whole = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        whole.append(line)
        if line.code.endswith(":") and (not following or indent(following) <= indent(line)):
            whole.append(Line(" " * (indent(line) + 4) + "pass", line.step))
    return whole


def words(code):
    return set(re.findall(r"\b(?:[a-z]+\d+_?|helper\w+|cfg|other)\b", code)) - {"float32"}


def names(line):
    return words(line.code)


def indent(line):
    return len(line.code) - len(line.code.lstrip())


def is_loop(line):
    return line.code.lstrip().startswith(("for ", "while "))


def is_reveal(line):
    return line.code.lstrip().startswith("reveal_type")
