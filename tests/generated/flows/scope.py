"""The names that a function has at some point, and the expressions to be made from them."""

import itertools
import math
import operator
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from tests.generated.flows.worlds import CALLED, COINS, SMALL, Term, combine, need

SIZE_NAMES = "ABCDEFGHJKMNPQRUVW"
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv}
INT_FIELDS = ("cfg.width", "cfg.depth", "other.width", "cfg.inner.width")
MOST_ELEMENTS = 3000


@dataclass(eq=False)
class Line:
    code: str
    # What wrote the line. Findings are grouped by it.
    step: str
    # Where a value is revealed: the lines that made it, and those that revealed their inputs.
    made_by: tuple = ()
    sources: frozenset = frozenset()
    declares_int: bool = False


@dataclass
class Function:
    name: str
    hints: dict = field(default_factory=dict)
    # For each size variable, an expression that has its value on entry.
    anchors: dict = field(default_factory=dict)
    entry: list = field(default_factory=list)
    body: list = field(default_factory=list)
    returns: str = "None"

    def lines(self):
        return [self.signature, *self.entry, *self.body]

    @cached_property
    def signature(self):
        parameters = ", ".join(f"{name}: {hint}" for name, hint in self.hints.items())
        return Line(f"def {self.name}({parameters}) -> {self.returns}:", "signature")

    @cached_property
    def changed_names(self):
        """The variables that are assigned more than once, or have a field assigned."""
        targets = (re.match(r" *([\w., ]+) [+*]?= ", line.code) for line in self.body)
        names = [name for found in targets if found for name in found[1].split(", ")]
        counts = Counter([*self.hints, *(name.partition(".")[0] for name in names)])
        return {name for name, count in counts.items() if count > 1}


class Scope:
    """Writes into one function. Only the program's main function gains parameters on demand."""

    def __init__(self, program, function, worlds):
        self.program, self.function, self.worlds = program, function, list(worlds)
        self.rng, self.library = program.rng, program.library
        self.is_main = function is program.main
        self.terms, self.named_sizes = {}, {}
        # Names from outside a loop, which its body must leave as they are.
        self.frozen = frozenset()
        self.depth = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, choices):
        need(choices)
        return self.rng.choice(choices)

    def all_of(self, kind):
        return [term for term in self.terms.values() if term.kind is kind]

    def values(self, term):
        return [term.at[world] for world in self.worlds]

    def term(self, code, rule, *operands):
        return combine(self.worlds, code, rule, *operands)

    def spelled(self, step, rule, **operands):
        """A step in the library's words. `rule` takes the operands in order, and gives a shape."""
        code = self.pick(self.library.spellings.get(step)).format(**operands)
        return self.term(code, rule, *operands.values())

    # Statements.

    def write(self, code, step, **about):
        line = Line("    " * (self.depth + 1) + code, step, **about)
        self.function.body.append(line)
        return line

    def bind(self, name, term):
        mention = re.compile(rf"\b{re.escape(name)}\b")
        self.terms = {code: old for code, old in self.terms.items() if not mention.search(code)}
        self.terms[name] = term._replace(code=name)
        return self.terms[name]

    def reveal(self, name, term, step, made_by, declares_int=False):
        about = {"made_by": tuple(made_by), "sources": term.sources, "declares_int": declares_int}
        line = self.write(f"reveal_type({name})", step, **about)
        return self.bind(name, term._replace(sources=frozenset([line])))

    def assign(self, name, term, step, declares_int=False):
        line = self.write(f"{name} = {term}", step)
        if term.kind is not tuple:
            return self.bind(name, term)
        return self.reveal(name, term, step, [line], declares_int)

    def need_modest(self, tensor):
        for world, shape in tensor.at.items():
            need(len(shape) < 5 and min(shape, default=1) > 0)
            need(world not in SMALL or math.prod(shape) <= MOST_ELEMENTS)
        return tensor

    # Parameters.

    def parameter(self, code, hint, at):
        """Add a parameter, or a field of one. `at` has a value for every world that calls."""
        name = code.partition(".")[0]
        self.function.hints[name] = hint if name == code else "Config"
        if self.is_main:
            self.program.arguments[code] = at
        term = Term(code, at)
        if term.kind is tuple:
            line = Line(f"    reveal_type({code})", "parameter", declares_int=True)
            self.function.entry.append(line)
            term = term._replace(sources=frozenset([line]))
        self.terms[code] = term
        if self.frozen:
            self.frozen |= {code}
        return term

    def any_values(self, worlds=CALLED):
        times = self.rng.choice([1, 1, 1, 2])
        ranges = {True: (2, 7 // times), False: (10**4, 10**6)}
        return {world: times * self.rng.randint(*ranges[world in SMALL]) for world in worlds}

    def size_hint(self, at, anchor, plain=0.3):
        """`int`, or a new size variable with these values."""
        unused = [name for name in SIZE_NAMES if name not in self.function.anchors]
        if self.chance(plain) or not unused:
            return "int"
        self.function.anchors[unused[0]] = anchor
        self.named_sizes[unused[0]] = at
        return unused[0]

    def int_parameter(self, at=None):
        need(self.is_main)
        at = at or self.any_values()
        fields = [code for code in INT_FIELDS if code not in self.program.arguments]
        if fields and self.chance(0.3):
            return self.parameter(self.pick(fields), "int", at)
        name = self.program.new_name("n")
        return self.parameter(name, self.size_hint(at, name, plain=0.6), at)

    def tensor_parameter(self, *given, shorter_in=None):
        """A tensor whose sizes have the `given` values. It may lack the last in some worlds."""
        need(self.is_main)
        name, axes, shareable = self.program.new_name("x"), [], dict(self.named_sizes)
        for place, at in enumerate(given or [None] * self.rng.choice([1, 2, 2, 2, 3, 3])):
            if at is None and self.chance(0.15):
                size = self.rng.randint(2, 4)
                axes.append((f"L[{size}]", dict.fromkeys(CALLED, size)))
            elif at is None and self.named_sizes and self.chance(0.4):
                axes.append(self.pick(list(self.named_sizes.items())))
            else:
                at = at or self.any_values()
                # The sum is 0 if the tensor lacks the axis.
                anchor = f"sum({name}.shape[{place}:][:1])"
                axes.append((self.size_hint(at, anchor, plain=0.25), at))
        shapes = {world: tuple(at[world] for _, at in axes) for world in CALLED}
        hints = [self.hint([size for size, _ in axes])]
        if shorter_in is not None:
            shapes |= {world: shapes[world][:-1] for world in shorter_in}
            hints.append(self.hint([size for size, _ in axes[:-1]]))
        if given or shorter_in is not None:
            # What is known of these sizes holds on some paths only.
            self.named_sizes = shareable
        return self.parameter(name, " | ".join(hints), shapes)

    def hint(self, sizes):
        return self.library.hint.format(sizes=", ".join(sizes) or "()")

    def coin(self):
        need(self.is_main and self.program.coins < COINS)
        self.program.coins += 1
        return self.program.coins - 1

    # Expressions.

    def tensor(self):
        """Mostly the latest tensor, so that steps build on each other."""
        tensors = self.all_of(tuple)
        if self.is_main and (not tensors or self.chance(0.08)):
            return self.tensor_parameter()
        return tensors[-1] if self.chance(0.6) else self.pick(tensors)

    def ranks(self, x):
        return {len(shape) for shape in self.values(x)}

    def rank(self, x):
        ranks = self.ranks(x)
        need(len(ranks) == 1)
        return ranks.pop()

    def axis(self, x):
        least = min(self.ranks(x))
        return self.pick(range(-least, least))

    def literal(self, value):
        return Term(str(value), dict.fromkeys(self.worlds, value))

    def extent(self, x, axis):
        code = f"len({x})" if axis == 0 and self.chance(0.3) else f"{x}.shape[{axis}]"
        return self.term(code, operator.getitem, x, axis)

    def arithmetic(self, left, sign, right):
        sides = [f"({side})" if " " in side.code else side.code for side in (left, right)]
        return self.term(f" {sign} ".join(sides), OPERATORS[sign], left, right)

    def size(self, compound=0.25):
        """Any positive size."""
        if self.chance(compound):
            right = self.literal(self.rng.randint(1, 2)) if self.chance(0.5) else self.size(0)
            size = self.arithmetic(self.size(0.1), self.pick(["+", "+", "-", "*", "//"]), right)
        elif self.chance(0.15):
            size = self.literal(self.rng.randint(1, 4))
        elif self.all_of(int) and self.chance(0.55):
            size = self.pick(self.all_of(int))
        elif self.is_main and self.chance(0.5):
            size = self.int_parameter()
        else:
            x = self.tensor()
            size = self.extent(x, self.axis(x))
        need(min(self.values(size)) > 0)
        return size

    def equal_size(self, size):
        """An expression with the same value, by another route if there is one."""
        wanted, huge = self.values(size), self.worlds[-1]
        if len(set(wanted)) == 1 and self.chance(0.7):
            return self.literal(wanted[0])
        numbers = self.all_of(int)
        found = [number for number in numbers if number.at[huge] == wanted[-1]]
        for x in self.all_of(tuple):
            if wanted[-1] in x.at[huge]:
                axis = x.at[huge].index(wanted[-1]) - self.pick([0, len(x.at[huge])])
                if -min(self.ranks(x)) <= axis < min(self.ranks(x)):
                    found.append(self.extent(x, axis))
        rights = [*numbers, self.literal(1), self.literal(2)]
        for left, sign, right in itertools.product(numbers, "+-*", rights):
            if OPERATORS[sign](left.at[huge], right.at[huge]) == wanted[-1]:
                found.append(self.arithmetic(left, sign, right))
        return self.pick([other for other in found if self.values(other) == wanted] or [size])

    def sizes(self, x):
        return [self.equal_size(self.extent(x, axis)) for axis in range(self.rank(x))]

    def shape(self, sizes):
        code = f"({', '.join(size.code for size in sizes)}{',' * (len(sizes) == 1)})"
        return self.term(code, lambda _, *values: values, None, *sizes)

    def ones(self, sizes):
        return self.need_modest(self.spelled("ones", tuple, shape=self.shape(sizes)))

    def partner(self, x, fits, new_sizes):
        """A tensor whose shape `fits` that of `x` in every world: one at hand, or a new one."""
        found = [y for y in self.all_of(tuple) if all(map(fits, self.values(x), self.values(y)))]
        others = [y for y in found if y.code != x.code]
        if others and self.chance(0.85):
            return self.pick(others)
        return self.pick(found) if found and self.chance(0.3) else self.ones(new_sizes())
