"""Random functions that are right on every path: their branches, loops, facts and helpers."""

import itertools
import operator
import random
from contextlib import contextmanager

from tests.generated.flows import steps
from tests.generated.flows.scope import OPERATORS, Function, Scope
from tests.generated.flows.worlds import (
    CALLED,
    FREE,
    PATHS,
    SMALL,
    UnfitError,
    heads,
    need,
    resized,
)

DEEPEST = 2
COUNTED = "for {turn} in range({count}):"
WHILE = "{turn} = 0\nwhile {turn} < {count}:\n    {turn} += 1"


class Program:
    """A main function, the helpers that it calls, and its arguments in each world."""

    def __init__(self, seed, library):
        self.seed, self.rng, self.library = seed, random.Random(seed), library
        self.main, self.helpers = Function(f"program_{seed}"), []
        self.arguments, self.coins, self.numbers = {}, 0, itertools.count()
        write_some(Scope(self, self.main, CALLED), self.rng.randint(2, 5))

    @property
    def functions(self):
        return [*self.helpers, self.main]

    @property
    def lines(self):
        return [line for function in self.functions for line in function.lines()]

    def new_name(self, letter):
        return f"{letter}{next(self.numbers)}"

    def calls(self):
        """The arguments of two calls for each path, by parameter or field."""
        worlds = [world for world in SMALL if world % PATHS < 2**self.coins]
        return [{code: at[world] for code, at in self.arguments.items()} for world in worlds]


def attempt(scope, weights, *arguments):
    """Draw from `weights` until one fits, undoing whatever each misfit wrote."""
    program, function = scope.program, scope.function
    while True:
        (chosen,) = scope.rng.choices(list(weights), weights.values())
        saved = [(owner, snapshot(owner)) for owner in (scope, function, program)]
        try:
            return chosen(scope, *arguments)
        except UnfitError:
            for owner, attributes in saved:
                vars(owner).update(attributes)


def snapshot(owner):
    return {
        name: value.copy() if isinstance(value, list | dict) else value
        for name, value in vars(owner).items()
    }


def write_some(scope, count):
    for _ in range(count):
        attempt(scope, STATEMENTS if scope.depth < DEEPEST else SIMPLE)


def may_rebind(scope, term):
    return term.code not in scope.frozen and term.code in scope.terms


# Plain statements.


def apply_step(scope, step, x=None, target=None):
    x = x or scope.tensor()
    result = scope.need_modest(step(scope, x))
    if target is None:
        reuses = may_rebind(scope, x) and scope.chance(0.25)
        target = x.code if reuses else scope.program.new_name("v")
    return scope.assign(target, result, step.__name__, step in steps.DECLARING_INT)


def compute(scope, x=None, target=None):
    (step,) = scope.rng.choices(list(steps.STEPS), steps.STEPS.values())
    return apply_step(scope, step, x, target)


def name_size(scope):
    scope.assign(scope.program.new_name("n"), scope.size(0.6), "size")


def unpack_shape(scope):
    x = scope.tensor()
    names = [scope.program.new_name("n") for _ in range(scope.rank(x))]
    need(len(names) > 1)
    scope.write(f"{', '.join(names)} = {x}.shape", "size")
    for axis, name in enumerate(names):
        scope.bind(name, scope.extent(x, axis))


def change_size(scope):
    """Give a plain `int` another value, which tensors made from the old one must not follow."""
    size = scope.pick(scope.all_of(int))
    need(may_rebind(scope, size) and scope.function.hints.get(size.code) in (None, "int"))
    scope.assign(scope.program.new_name("v"), scope.ones([size]), "create")
    changed = scope.arithmetic(size, scope.pick("+*"), scope.literal(2))
    if scope.chance(0.5):
        scope.write(changed.code.replace(" 2", "= 2"), "size")
    else:
        scope.write(f"{size} = {changed}", "size")
    changed = scope.bind(size.code, changed)
    scope.assign(scope.program.new_name("v"), scope.ones([changed]), "create_after_change")


def flip_flag(scope):
    flag = scope.pick([flag for flag in scope.all_of(bool) if flag.code.isidentifier()])
    need(may_rebind(scope, flag))
    scope.assign(flag.code, scope.term(f"not {flag}", operator.not_, flag), "flag")


# Conditions. Each gives a test, and the tensors that it tells something about.


def on_heads(coin):
    return [world for world in CALLED if heads(coin, world)]


def new_flag(scope):
    coin = scope.coin()
    is_field = "cfg.bias" not in scope.program.arguments and scope.chance(0.25)
    code = "cfg.bias" if is_field else scope.program.new_name("flag")
    return scope.parameter(code, "bool", {world: heads(coin, world) for world in CALLED}), ()


def earlier_test(scope):
    test = scope.pick(scope.all_of(bool))
    if scope.chance(0.2):
        other, word = scope.pick(scope.all_of(bool)), scope.pick(["and", "or"])
        rule = operator.and_ if word == "and" else operator.or_
        test = scope.term(f"{test} {word} {other}", rule, test, other)
    elif scope.chance(0.3):
        test = scope.term(f"not {test}", operator.not_, test)
    return test, ()


def comparison(scope, left, right):
    sign, rule = scope.pick([("==", operator.eq), ("==", operator.eq), ("!=", operator.ne)])
    test = scope.term(f"{left} {sign} {right}", rule, left, right)
    scope.terms[test.code] = test
    return test


def rank_test(scope):
    mixed = [x for x in scope.all_of(tuple) if len(scope.ranks(x)) > 1]
    x = scope.pick(mixed) if mixed else scope.tensor_parameter(shorter_in=on_heads(scope.coin()))
    rank = scope.term(scope.pick([f"{x}.ndim"] * 3 + [f"len({x}.shape)"]), len, x)
    return comparison(scope, rank, scope.literal(scope.pick(sorted(scope.ranks(x))))), (x,)


def tensor_that_matches(scope, size, worlds):
    """A new parameter, whose last size is `size` in these worlds and in no other."""
    at = scope.any_values()
    for world in scope.worlds:
        at[world] = size.at[world] if world in worlds else at[world] + size.at[world]
    return scope.tensor_parameter(at)


def size_test(scope):
    x = scope.tensor()
    need(min(scope.ranks(x)) > 0)
    size = scope.literal(1) if scope.chance(0.25) else scope.equal_size(scope.extent(x, -1))
    y = tensor_that_matches(scope, size, on_heads(scope.coin()))
    return comparison(scope, scope.extent(y, 0), size), (x, y)


CONDITIONS = {new_flag: 4, earlier_test: 8, rank_test: 2, size_test: 2}


def condition(scope):
    """A test, the worlds where it holds and where it fails, and the tensors that it is about."""
    (kind,) = scope.rng.choices(list(CONDITIONS), CONDITIONS.values())
    test, subjects = kind(scope)
    sides = [[world for world in scope.worlds if test.at[world] is side] for side in (True, False)]
    need(all(sides))
    return test, sides, subjects, kind.__name__


def use_together(scope, x, y, target=None):
    """Add two tensors if the facts at hand make that right. Says whether they do."""
    fits = all(map(steps.broadcasts_into, scope.values(x), scope.values(y)))
    if fits:
        result = scope.spelled("binary", steps.unchanged, x=x, y=y)
        scope.assign(target or scope.program.new_name("v"), result, "use_of_fact")
    return fits


# Branches and facts.


@contextmanager
def block(scope, worlds, is_loop=False):
    outside = scope.worlds, scope.terms, scope.frozen, scope.named_sizes
    scope.worlds, scope.terms, scope.named_sizes = worlds, {**scope.terms}, {**scope.named_sizes}
    scope.frozen = frozenset(scope.terms) if is_loop else scope.frozen
    scope.depth += 1
    yield
    scope.depth -= 1
    scope.worlds, scope.terms, scope.frozen, scope.named_sizes = outside


def either(first, second, sides):
    at = {w: term.at[w] for term, side in zip((first, second), sides, strict=True) for w in side}
    wide = first.may_be_float64 or second.may_be_float64
    return first._replace(at=at, sources=first.sources | second.sources, may_be_float64=wide)


def branch(scope):
    test, sides, subjects, kind = condition(scope)
    x = subjects[0] if subjects else scope.tensor()
    has_else = scope.chance(0.7) or not may_rebind(scope, x)
    target = scope.program.new_name("v") if has_else else x.code
    # A second result that suits the first on each arm, though not across arms.
    companion = has_else and scope.chance(0.4) and scope.program.new_name("v")
    size = has_else and scope.chance(0.15) and scope.program.new_name("n")
    start, ends = len(scope.function.body), [scope.terms, scope.terms]
    for arm, header in enumerate([f"if {test}:", "else:"][: 1 + has_else]):
        scope.write(header, kind)
        with block(scope, sides[arm]):
            if not (len(subjects) == 2 and use_together(scope, *subjects, target)):
                write_some(scope, scope.chance(0.3))
                attempt(scope, {compute: 1}, scope.terms[x.code], target)
            if companion:
                sizes = scope.sizes(scope.terms[target])[-1:]
                scope.assign(companion, scope.ones(sizes), "create")
            if size:
                scope.assign(size, scope.size(), "size")
            ends[arm] = scope.terms
    lines = scope.function.body[start:]
    shared = {code: (term, ends[1][code]) for code, term in ends[0].items() if code in ends[1]}
    scope.terms = {code: a if a is b else either(a, b, sides) for code, (a, b) in shared.items()}
    for code, (first, second) in shared.items():
        if first is not second and first.kind is tuple:
            scope.reveal(code, scope.terms[code], f"join after {kind}", lines)
    if companion:
        use_together(scope, scope.terms[target], scope.terms[companion])


def conditional_expression(scope):
    test, sides, _, kind = condition(scope)
    first, second = scope.tensor(), scope.pick(scope.all_of(tuple))
    need(first is not second)
    chosen = either(first, second, sides)._replace(code=f"{first} if {test} else {second}")
    scope.assign(scope.program.new_name("v"), chosen, f"conditional on {kind}")


def early_return(scope):
    need(scope.is_main and not scope.depth)
    leave(scope, "return")


def leave(scope, statement):
    """Leave on a condition, and go on with what is known where it fails."""
    test, sides, subjects, kind = condition(scope)
    scope.write(f"if {test}:", kind)
    scope.write(f"    {statement}", kind)
    scope.worlds = sides[1]
    if not (len(subjects) == 2 and use_together(scope, *subjects)):
        attempt(scope, {compute: 1}, *subjects[:1])


def assert_sizes(scope):
    x = scope.tensor()
    need(min(scope.ranks(x)) > 0)
    if scope.chance(0.25):
        own = [scope.extent(x, axis).at for axis in range(scope.rank(x))]
        y = scope.tensor_parameter(*(scope.any_values() | at for at in own))
        left, right = f"{y}.shape", f"{x}.shape"
    else:
        size = scope.equal_size(scope.extent(x, -1))
        y = tensor_that_matches(scope, size, scope.worlds)
        left, right = scope.rng.sample([scope.extent(y, 0), size], 2)
    if scope.chance(0.7):
        scope.write(f"assert {left} == {right}", "assert")
    else:
        scope.write(f"if {left} != {right}:", "assert")
        scope.write("    raise ValueError", "assert")
    use_together(scope, x, y)


def assert_rank(scope):
    x = scope.tensor_parameter(shorter_in=scope.pick([(), CALLED]))
    scope.write(f"assert {x}.ndim == {scope.rank(x)}", "assert")
    attempt(scope, {compute: 1}, x)


# Loops.


@contextmanager
def turns(scope, count, header=COUNTED):
    """The body of a loop. Of the worlds that run, half stand for its first turn, half its last."""
    need(all(count.at[world] < 13 for world in scope.worlds if world in SMALL))
    name = scope.program.new_name("i")
    start = len(scope.function.body)
    for code in header.format(turn=name, count=count).splitlines():
        scope.write(code, "loop")
    at = {
        world: (count.at[world] - 1) * (world >= PATHS)
        if world in SMALL
        else scope.rng.randrange(count.at[world])
        for world in scope.worlds
    }
    lines = []
    with block(scope, scope.worlds, is_loop=True):
        yield count._replace(code=name, at=at), lines
    lines += scope.function.body[start:]


def piece(scope, x, axis, turn):
    """The part of `x` that belongs to one turn of a loop over an axis."""
    item, sizes = scope.pick([(f"{turn}", ()), (f"{turn} : {turn} + 1", (1,))])
    part = steps.indexed(scope, x, axis, item, lambda *_: sizes, turn)
    return scope.assign(scope.program.new_name("v"), part, "piece")


def scan(scope):
    """Walk along an axis, and gather a result from each turn."""
    x = scope.tensor()
    axis, items = scope.axis(x), scope.program.new_name("items")
    count = scope.equal_size(scope.extent(x, axis))
    scope.write(f"{items} = []", "loop")
    row = axis == 0 and scope.chance(0.6) and scope.program.new_name("v")
    over_rows = [f"for {row} in {x}:", f"for {{turn}}, {row} in enumerate({x}):"]
    with turns(scope, count, scope.pick(over_rows) if row else COUNTED) as (turn, lines):
        if row:
            item = scope.reveal(
                row, scope.term(row, resized, x, 0), "row", scope.function.body[-1:]
            )
        else:
            item = piece(scope, x, axis, turn)
        item = attempt(scope, {compute: 1}, item) if scope.chance(0.6) else item
        scope.write(f"{items}.append({item})", "append")
    if scope.chance(0.5):
        code = scope.spelled("stack_list", str, items=items).code
        result = scope.term(code, lambda shape, count: (count, *shape), item, count)
    else:
        along = scope.axis(item)
        code = scope.spelled("concat_list", steps.unchanged, items=items, axis=along).code
        result = scope.term(code, lambda s, n: resized(s, along, s[along] * n), item, count)
    name = scope.program.new_name("v")
    line = scope.write(f"{name} = {scope.need_modest(result)}", "gather")
    scope.reveal(name, result, "gather", [*lines, line])


def prefixes(scope):
    """A size that differs from turn to turn, and a tensor that outlives its turn."""
    x = scope.tensor()
    axis, last = scope.axis(x), scope.program.new_name("v")
    before = scope.assign(last, x, "alias")
    with turns(scope, scope.equal_size(scope.extent(x, axis))) as (turn, lines):
        del scope.terms[last]
        prefix = steps.indexed(scope, x, axis, f": {turn} + 1", lambda _, i: [i + 1], turn)
        prefix = scope.assign(scope.program.new_name("v"), prefix, "prefix")
        scope.write(f"reveal_type({last})", "earlier turn", sources=prefix.sources | before.sources)
        earlier = scope.function.body[-1]
        apply_step(scope, scope.pick([steps.elementwise, steps.matmul]), prefix, f"{last}_")
        after = scope.assign(last, prefix, "alias")
    earlier.made_by = tuple(lines)
    scope.reveal(last, before._replace(sources=after.sources | before.sources), "after loop", lines)


def carry(scope):
    """A loop that keeps a tensor's shape, lengthens an axis, or swaps two axes in each turn."""
    x = scope.tensor()
    need(may_rebind(scope, x))
    count, how = scope.size(0), scope.pick(["keep", "keep", "grow", "swap"])
    header = scope.pick([COUNTED, COUNTED, WHILE])
    # A `while` reads its count again in each turn.
    need(header == COUNTED or how == "keep" or x.code not in count.code)
    with turns(scope, count, header) as (_, lines):
        if how == "keep":
            head = scope.write(f"reveal_type({x})", "earlier turn")
            x = scope.terms[x.code] = x._replace(sources=x.sources | {head})
            if scope.chance(0.2):
                leave(scope, scope.pick(["continue", "break"]))
            write_some(scope, scope.rng.randint(0, 2))
            turned = apply_step(scope, steps.binary, x, x.code)
            # Whatever the body made of `x` may be float64 in the next turn.
            need(turned.may_be_float64 == x.may_be_float64)
            result = x
        elif how == "grow":
            axis = scope.axis(x)
            del scope.terms[x.code]
            sizes = resized(scope.sizes(x), axis, scope.literal(scope.rng.randint(1, 2)))
            longer = steps.joined(scope, x, scope.ones(sizes), axis)
            turned = scope.assign(x.code, longer, "grow")

            def grown(old, new, count):
                return resized(old, axis, old[axis] + count * (new[axis] - old[axis]))

            result = scope.term(x.code, grown, x, turned, count)
        else:
            need(len(set(scope.values(count))) == 1)
            turned = apply_step(scope, steps.swap, x, x.code)
            result = scope.term(x.code, lambda old, new, n: (old, new)[n % 2], x, turned, count)
    if how == "keep":
        # What an earlier turn has lost, it reported in the loop or took from outside it.
        head.made_by = tuple(lines)
        head.sources = frozenset().union(*(line.sources for line in lines)) - set(lines)
    result = scope.need_modest(result._replace(sources=x.sources | turned.sources))
    scope.reveal(x.code, result, f"after loop ({how})", lines)


# Helper functions.


def helper(scope):
    """Write a function that is generic in the sizes of its arguments, and call it."""
    program, x = scope.program, scope.tensor()
    need(scope.is_main and not x.may_be_float64)
    function = Function(program.new_name(f"helper_{program.seed}_"))
    inner = Scope(program, function, [*scope.worlds, *FREE])
    name = program.new_name("x")
    axes = [scope.extent(x, axis).at | inner.any_values(FREE) for axis in range(scope.rank(x))]
    hints = [inner.size_hint(at, f"{name}.shape[{axis}]", 0.2) for axis, at in enumerate(axes)]
    inner.parameter(name, inner.hint(hints), {w: tuple(at[w] for at in axes) for w in inner.worlds})
    arguments = [x]
    if scope.chance(0.6):
        arguments.append(scope.size())
        name, at = program.new_name("n"), arguments[-1].at | inner.any_values(FREE)
        inner.parameter(name, inner.size_hint(at, name, 0.5), at)
    if scope.chance(0.4):
        arguments.append((earlier_test if scope.all_of(bool) else new_flag)(scope)[0])
        at = arguments[-1].at | {world: heads(0, world) for world in FREE}
        inner.parameter(program.new_name("flag"), "bool", at)
    write_some(inner, scope.rng.randint(1, 2))
    result = inner.all_of(tuple)[-1]
    need(not result.may_be_float64)
    sizes = [declared_size(inner, inner.extent(result, axis)) for axis in range(inner.rank(result))]
    if any(line.declares_int for line in function.body):
        # A signature that says `int` has given up the name, so no caller may claim it back.
        sizes = ["int"] * len(sizes)
    function.returns = inner.hint(sizes)
    inner.write(f"return {result}", "return")
    program.helpers.append(function)
    code = f"{function.name}({', '.join(argument.code for argument in arguments)})"
    call = scope.term(code, steps.unchanged, result._replace(sources=frozenset()), *arguments)
    scope.assign(program.new_name("v"), call, "helper", declares_int="int" in sizes)


def declared_size(scope, size):
    """A hint for a size, in the function's size variables if a short formula gives it."""
    wanted = scope.values(size)
    if len(set(wanted)) == 1:
        return f"L[{wanted[0]}]"
    names = {name: [at[world] for world in scope.worlds] for name, at in scope.named_sizes.items()}
    options = dict(names)
    rights = names | {f"L[{number}]": [number] * len(wanted) for number in (1, 2)}
    for left, (sign, formula), right in itertools.product(
        names, scope.library.formulas.items(), rights
    ):
        options[formula.format(left, right)] = map(OPERATORS[sign], names[left], rights[right])
    return next((hint for hint, values in options.items() if list(values) == wanted), "int")


SIMPLE = {compute: 10, name_size: 1.5, unpack_shape: 1.5, change_size: 0.7, flip_flag: 0.7}
STATEMENTS = SIMPLE | {
    branch: 7,
    conditional_expression: 1.5,
    early_return: 0.7,
    assert_sizes: 1,
    assert_rank: 0.3,
    scan: 1,
    prefixes: 0.4,
    carry: 1.8,
    helper: 2,
}
