"""The expressions that make a tensor from `x`, each with the shape that it has.

A step raises `UnfitError` unless it is right in every world, and within what the docs assume:
slices are in range, and a split axis divides evenly.
"""

import math

from tests.generated.flows.worlds import inserted, need, resized

STEPS = {}


def step(weight):
    return lambda function: STEPS.setdefault(function, weight) and function


def unchanged(shape, *_):
    return shape


def broadcasts_into(shape, other):
    pairs = zip(shape[::-1], other[::-1], strict=False)
    return len(other) <= len(shape) and all(theirs in (1, own) for own, theirs in pairs)


def indexed(scope, x, axis, item, rule, *bounds):
    """`x` with `item` on one axis. `rule` gives the sizes that replace that axis's."""
    items = [":"] * axis + [item] if axis >= 0 else ["...", item] + [":"] * (-axis - 1)

    def shape_of(shape, *values):
        return resized(shape, axis, *rule(shape[axis], *values))

    return scope.term(f"{x}[{', '.join(items)}]", shape_of, x, *bounds)


def joined(scope, x, y, axis):
    def shape_of(first, second, axis):
        return resized(first, axis, first[axis] + second[axis])

    return scope.spelled("concat", shape_of, x=x, y=y, axis=axis)


def joinable(scope, x, axis):
    def fits(own, other):
        return len(own) == len(other) and resized(own, axis) == resized(other, axis)

    return scope.partner(x, fits, lambda: resized(scope.sizes(x), axis, scope.size()))


def broadcastable(scope, x):
    def new_sizes():
        sizes = (scope.extent(x, axis) for axis in range(-abs(scope.axis(x)) or -1, 0))
        return [scope.literal(1) if scope.chance(0.2) else scope.equal_size(s) for s in sizes]

    return scope.partner(x, broadcasts_into, new_sizes)


def right_factor(scope, x):
    need(min(scope.ranks(x)) > 0)
    return scope.partner(
        x,
        lambda own, other: len(other) == 2 and other[0] == own[-1],
        lambda: [scope.equal_size(scope.extent(x, -1)), scope.size()],
    )


def width_for_layer(scope, x):
    need(min(scope.ranks(x)) > 0 and not x.may_be_float64)
    return scope.equal_size(scope.extent(x, -1))


@step(3)
def create(scope, x):
    return scope.ones([scope.size() for _ in range(scope.rng.randint(1, 3))])


@step(1)
def create_alike(scope, x):
    return scope.spelled("ones", tuple, shape=x._replace(code=f"{x}.shape", may_be_float64=False))


@step(1)
def arange(scope, x):
    start = scope.size(0)
    stop = scope.arithmetic(start, "+", scope.size())
    return scope.spelled("arange", lambda start, stop: (stop - start,), start=start, stop=stop)


@step(0.5)
def eye(scope, x):
    return scope.spelled("eye", lambda size: (size, size), size=scope.size())


@step(1.5)
def elementwise(scope, x):
    return scope.spelled("elementwise", unchanged, x=x)


@step(0.4)
def to_float64(scope, x):
    return scope.spelled("to_float64", unchanged, x=x)._replace(may_be_float64=True)


@step(1)
def along(scope, x):
    return scope.spelled("along", unchanged, x=x, axis=scope.axis(x))


@step(5)
def binary(scope, x):
    return scope.spelled("binary", unchanged, x=x, y=broadcastable(scope, x))


@step(4)
def matmul(scope, x):
    return scope.spelled("matmul", lambda x, y: (*x[:-1], y[1]), x=x, y=right_factor(scope, x))


@step(2)
def total(scope, x):
    def shape_of(shape, axis, keep):
        return resized(shape, axis, *[1] * keep)

    return scope.spelled("sum", shape_of, x=x, axis=scope.axis(x), keep=scope.chance(0.4))


@step(2)
def swap(scope, x):
    def shape_of(shape, axis, other):
        return resized(resized(shape, axis, shape[other]), other, shape[axis])

    need(min(scope.ranks(x)) > 1)
    return scope.spelled("swap", shape_of, x=x, axis=scope.axis(x), other=scope.axis(x))


@step(1)
def unsqueeze(scope, x):
    axis = scope.pick([0, -1])
    return scope.spelled("unsqueeze", lambda x, axis: inserted(x, axis, 1), x=x, axis=axis)


@step(2)
def squeeze(scope, x):
    axis = scope.axis(x)
    need({shape[axis] for shape in scope.values(x)} == {1})
    return scope.spelled("squeeze", resized, x=x, axis=axis)


def reshaped(scope, x, sizes):
    shape = scope.shape(sizes)
    if scope.chance(0.4):
        guessed = resized(sizes, scope.rng.randrange(len(sizes)), scope.literal(-1))
        shape = shape._replace(code=scope.shape(guessed).code)
    return scope.spelled("reshape", lambda _, shape: shape, x=x, shape=shape)


@step(2)
def merge_axes(scope, x):
    sizes = scope.sizes(x)
    axis = scope.pick(range(len(sizes) - 1))
    sizes[axis : axis + 2] = [scope.arithmetic(sizes[axis], "*", sizes[axis + 1])]
    return reshaped(scope, x, sizes)


def divisor(scope, size):
    def divides(part):
        pairs = zip(scope.values(size), scope.values(part), strict=True)
        return all(by > 0 and whole % by == 0 for whole, by in pairs)

    return scope.pick([*filter(divides, [*scope.all_of(int), scope.literal(2)])])


@step(3)
def split_axis(scope, x):
    sizes, axis = scope.sizes(x), scope.axis(x)
    part = divisor(scope, sizes[axis])
    rest = scope.equal_size(scope.arithmetic(sizes[axis], "//", part))
    return reshaped(scope, x, resized(sizes, axis, part, rest))


@step(0.7)
def broadcast_to(scope, x):
    shape = scope.shape([scope.size(), *scope.sizes(x)])
    return scope.spelled("broadcast_to", lambda _, shape: shape, x=x, shape=shape)


@step(3)
def concat(scope, x):
    axis = scope.axis(x)
    return joined(scope, x, joinable(scope, x, axis), axis)


@step(1)
def stack(scope, x):
    y, axis = scope.partner(x, tuple.__eq__, lambda: scope.sizes(x)), scope.pick([0, -1])
    return scope.spelled("stack", lambda x, _, axis: inserted(x, axis, 2), x=x, y=y, axis=axis)


@step(1)
def repeat(scope, x):
    def shape_of(shape, size, axis):
        return resized(shape, axis, shape[axis] * size)

    return scope.spelled("repeat", shape_of, x=x, size=scope.size(0), axis=scope.axis(x))


@step(1)
def halve(scope, x):
    def shape_of(shape, axis):
        need(shape[axis] % 2 == 0)
        return resized(shape, axis, shape[axis] // 2)

    return scope.spelled("halve", shape_of, x=x, axis=scope.axis(x))


@step(1)
def element(scope, x):
    return indexed(scope, x, scope.axis(x), scope.pick(["0", "-1"]), lambda _: ())


@step(2)
def constant_slice(scope, x):
    bounds = scope.pick([(1, "", ""), ("", -1, ""), (1, -1, ""), ("", 2, ""), ("", "", 2)])

    def length(size):
        need(size > 1)
        # A huge world's size may be more than `len` can give.
        kept = range(size)[slice(*(bound or None for bound in bounds))]
        return [-((kept.start - kept.stop) // kept.step)]

    return indexed(scope, x, scope.axis(x), ":".join(map(str, bounds)).removesuffix(":"), length)


@step(3)
def variable_slice(scope, x):
    """A slice whose bounds are in range because the axis was joined from them, or is halved."""
    axis = scope.axis(x)
    whole = scope.extent(x, axis)
    cuts = [*scope.all_of(int), scope.arithmetic(scope.equal_size(whole), "//", scope.literal(2))]
    inside = [c for c in cuts if all(0 < c.at[w] < whole.at[w] for w in scope.worlds)]
    cut = scope.pick(inside)
    negated = f"-({cut})" if " " in cut.code else f"-{cut}"
    item, length = scope.pick(
        [
            (f":{cut}", lambda size, cut: [cut]),
            (f"{cut}:", lambda size, cut: [size - cut]),
            (f"{negated}:", lambda size, cut: [cut]),
            (f"{cut} : {cut} + 1", lambda size, cut: [1]),
        ]
    )
    return indexed(scope, x, axis, item, length, cut)


@step(2)
def linear(scope, x):
    operands = {"x": x, "width": width_for_layer(scope, x), "size": scope.size()}
    return scope.spelled("linear", lambda x, _, size: (*x[:-1], size), **operands)


@step(0.5)
def norm(scope, x):
    return scope.spelled("norm", unchanged, x=x, width=width_for_layer(scope, x))


@step(0.5)
def block(scope, x):
    return scope.spelled(
        "block", unchanged, x=x, width=width_for_layer(scope, x), size=scope.size()
    )


@step(1)
def widened(scope, x):
    need(scope.rank(x) == 2 and not x.may_be_float64)
    return scope.spelled("widened", lambda x, by: (x[0], x[1] + by), x=x, size=scope.size())


@step(1)
def gram(scope, x):
    need(min(scope.ranks(x)) > 1 and not x.may_be_float64)
    return scope.spelled("gram", lambda x: (*x[:-1], x[-2]), x=x)


# These call a function of the header whose signature gives a size as `int`.
DECLARING_INT = (block, widened)


def patterned(scope, name, x, *, drops=False, adds=False):
    """An einops call that may split an axis, and then permutes and merges the names."""
    sizes = {"abcd"[axis]: scope.extent(x, axis) for axis in range(scope.rank(x))}
    need(sizes)
    left, given = list(sizes), {}
    if scope.chance(0.3):
        split = scope.pick(left)
        given["p"] = divisor(scope, sizes[split])
        sizes[split] = scope.arithmetic(sizes[split], "//", given["p"])
        left[left.index(split)] = scope.pick([f"({split} p)", f"(p {split})"])
    elif scope.chance(0.2):
        given["a"] = scope.equal_size(sizes["a"])
    if adds:
        given["r"] = scope.size()
    sizes |= given
    names = scope.rng.sample(list(sizes), len(sizes) - drops)
    groups = []
    for axis in names:
        if groups and scope.chance(0.3):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    if scope.chance(0.15):
        groups.insert(scope.rng.randint(0, len(groups)), [])
    right = [group[0] if len(group) == 1 else f"({' '.join(group)})" for group in groups]
    pattern = f"{' '.join(left)} -> {' '.join(right)}"
    if "a" in left and ["a"] in groups and "a" not in given and scope.chance(0.3):
        pattern = pattern.replace("a", "...")
    lengths = "".join(f", {axis}={size}" for axis, size in given.items())
    code = scope.spelled(name, unchanged, x=x, pattern=pattern, lengths=lengths).code

    def shape_of(_, *values):
        value_of = dict(zip(sizes, values, strict=True))
        return tuple(math.prod(value_of[axis] for axis in group) for group in groups)

    return scope.term(code, shape_of, x, *sizes.values())


@step(2.5)
def einops_rearrange(scope, x):
    return patterned(scope, "rearrange", x)


@step(1)
def einops_reduce(scope, x):
    return patterned(scope, "reduce", x, drops=True)


@step(1)
def einops_repeat(scope, x):
    return patterned(scope, "repeat_pattern", x, adds=True)


@step(0.7)
def einops_einsum(scope, x):
    operands = {"x": x, "y": right_factor(scope, x), "pattern": "... inner, inner out -> out ..."}
    return scope.spelled("einsum_pattern", lambda x, y, _: (y[1], *x[:-1]), **operands)


def packable(scope, x):
    need(min(scope.ranks(x)) > 0)
    return scope.partner(
        x,
        lambda own, other: own[:1] == other[:1],
        lambda: [scope.equal_size(scope.extent(x, 0)), scope.size()],
    )


@step(0.5)
def einops_pack(scope, x):
    def shape_of(x, y, _):
        return (x[0], math.prod(x[1:]) + math.prod(y[1:]))

    return scope.spelled("pack", shape_of, x=x, y=packable(scope, x), pattern="rows *")


@step(0.3)
def einops_unpack(scope, x):
    operands = {"x": x, "y": packable(scope, x), "pattern": "rows *", "which": scope.pick([0, 1])}
    return scope.spelled("unpack", lambda x, y, _, which: (x, y)[which], **operands)
