"""The rules for einops, against einops itself on random patterns, right and wrong."""

import math
import random
import re

import einops
import einops.array_api
import pytest

import typedtensor as tt
from typedtensor._rules.catalog import REFUSALS, RULES, apply
from typedtensor._rules.shapes import ANY_AXES, Variadic, unify
from typedtensor._rules.sizes import UNKNOWN, named, substitute
from typedtensor._rules.specs import TensorSpec

CALLS = 400
DTYPES = (tt.float32, tt.float32, tt.float64, tt.int8)
REDUCTIONS = ("min", "max", "sum", "mean", "prod", "any", "all")


def grouped(rng, parts):
    groups = []
    for part in parts:
        if groups and rng.random() < 0.4:
            groups[-1].append(part)
        else:
            groups.append([part])
    if rng.random() < 0.2:
        groups.insert(rng.randint(0, len(groups)), [])
    return groups


def spelled(groups):
    return " ".join(group[0] if len(group) == 1 else f"({' '.join(group)})" for group in groups)


def some_sizes(rng, most):
    return [rng.randint(1, 3) for _ in range(rng.randint(0, most))]


def regrouping(rng, name):
    sizes = dict(zip(["a", "b", "c", "width", "h2"], some_sizes(rng, 5), strict=False))
    kept = [part for part in sizes if name != "reduce" or rng.random() < 0.6]
    left = grouped(rng, [*sizes, *["2"] * (name == "reduce" and rng.random() < 0.3)])
    shape = [math.prod(sizes.get(part, 2) for part in group) for group in left]
    lengths = {part: size for part, size in sizes.items() if rng.random() < 0.15}
    for group in left:
        names = [part for part in group if part in sizes]
        lengths |= {part: sizes[part] for part in rng.sample(names, max(len(names) - 1, 0))}
    if rng.random() < 0.4:
        place = rng.randint(0, len(left))
        left.insert(place, ["..."])
        shape[place:place] = some_sizes(rng, 2)
        kept += ["..."] * (name != "reduce" or rng.random() < 0.6)
    if name == "repeat":
        kept += rng.choice([["r"], ["3"], ["r", "2"]])
        lengths |= {"r": rng.randint(1, 3)} if "r" in kept else {}
    rng.shuffle(kept)
    pattern = f"{spelled(left)} -> {spelled(grouped(rng, kept))}"
    dtype = rng.choice(DTYPES)
    x = tt.ones(tuple(shape), dtype=dtype)
    x = list(x) if shape and rng.random() < 0.2 else x
    return [x, pattern, *[rng.choice(REDUCTIONS)] * (name == "reduce")], lengths


def contraction(rng, name):
    sizes = {part: rng.randint(2, 4) for part in ("i", "j", "row", "_")}
    batch = some_sizes(rng, 2)
    terms = [rng.choices([*sizes], k=rng.randint(0, 3)) for _ in range(rng.randint(1, 3))]
    for term in terms:
        if rng.random() < 0.3:
            term.insert(rng.randint(0, len(term)), "...")
    used = sorted({part for term in terms for part in term})
    output = [part for part in rng.sample(used, len(used)) if part == "..." or rng.random() < 0.6]
    shapes = [[s for p in term for s in (batch if p == "..." else [sizes[p]])] for term in terms]
    tensors = [tt.ones(tuple(shape), dtype=rng.choice(DTYPES)) for shape in shapes]
    return [*tensors, f"{', '.join(map(' '.join, terms))} -> {' '.join(output)}"], {}


def packing(rng, name):
    before, after = some_sizes(rng, 2), some_sizes(rng, 2)
    pattern = " ".join([*"ab"[: len(before)], "*", *"cd"[: len(after)]])
    shapes = [some_sizes(rng, 2) for _ in range(rng.randint(1, 3))]
    if name == "pack":
        tensors = [tt.ones((*before, *axes, *after), dtype=rng.choice(DTYPES)) for axes in shapes]
        return [tensors, pattern], {}
    whole = tt.ones((*before, sum(map(math.prod, shapes)), *after))
    if rng.random() < 0.4 and (axes := rng.choice(shapes)):
        axes[rng.randrange(len(axes))] = -1
    return [whole, shapes, pattern], {}


def parsing(rng, name):
    shape = some_sizes(rng, 4)
    words = [rng.choice([part, part, "_", str(n)]) for part, n in zip("abcd", shape, strict=False)]
    if rng.random() < 0.4:
        start = rng.randint(0, len(words))
        words[start : start + rng.randint(0, 2)] = ["..."]
    return [tt.ones(tuple(shape)), " ".join(words)], {}


MAKERS = {
    **dict.fromkeys(("rearrange", "reduce", "repeat"), regrouping),
    **dict.fromkeys(("pack", "unpack"), packing),
    "einsum": contraction,
    "parse_shape": parsing,
}


def spoiled(rng, value):
    """An argument with a slip in it."""
    if isinstance(value, str):
        words = re.findall(r"\w+|\.\.\.|->|\S", value) or [""]
        words[rng.randrange(len(words))] = rng.choice(["", "", "a", "z", "1", "2", "...", "(", "_"])
        return " ".join(words)
    if isinstance(value, tt.Tensor):
        shape = list(value.shape)
        place = rng.randint(0, len(shape))
        shape[place : place + rng.randint(0, 1)] = some_sizes(rng, 1)
        return tt.ones(tuple(shape), dtype=value.dtype)
    if isinstance(value, list) and value:
        return [*value[:-1], spoiled(rng, value[-1])]
    return abs(value) + 1 if isinstance(value, int) else value


def described(value, size=lambda size: size):
    if isinstance(value, tt.Tensor):
        return TensorSpec(value.dtype.__name__, tuple(map(size, value.shape)))
    if isinstance(value, list | tuple):
        return [described(item, size) for item in value]
    return value


def outcome(function, errors):
    try:
        return described(function())
    except errors:
        return None


def specs_in(result):
    items = result if isinstance(result, list | tuple) else [result]
    return [item for item in items if isinstance(item, TensorSpec)]


@pytest.mark.parametrize(
    ("module", "name"),
    [
        *(("einops", name) for name in MAKERS),
        *(("einops.array_api", name) for name in MAKERS if hasattr(einops.array_api, name)),
    ],
)
def test_a_rule_gives_or_refuses_what_einops_does(module, name):
    function = getattr(einops if module == "einops" else einops.array_api, name)
    rule = RULES.get(f"{module}.{name}", RULES[f"einops.{name}"])
    rng, refused = random.Random(module + name), 0
    for _ in range(CALLS):
        args, lengths = MAKERS[name](rng, name)
        if rng.random() < 0.5:
            place = rng.randrange(len(args))
            args[place] = spoiled(rng, args[place])
        elif lengths and rng.random() < 0.4:
            lengths[rng.choice([*lengths, "z"])] = rng.randint(1, 4)
        expected = outcome(lambda: function(*args, **lengths), Exception)  # noqa: B023
        found = outcome(lambda: rule(*described(args), **lengths), REFUSALS)  # noqa: B023
        assert found == expected, (described(args), lengths)
        refused += expected is None
    assert CALLS / 10 < refused < CALLS * 0.7


@pytest.mark.parametrize("name", [name for name in MAKERS if name != "parse_shape"])
def test_knowing_less_gives_a_result_that_is_still_true(name):
    rng = random.Random(name)

    def vaguer(value):
        if isinstance(value, list):
            return [vaguer(item) for item in value]
        if isinstance(value, TensorSpec):
            shape = [UNKNOWN if rng.random() < 0.3 else size for size in value.shape]
            if rng.random() < 0.3:
                start = rng.randint(0, len(shape))
                shape[start : start + rng.randint(0, 2)] = [ANY_AXES]
            return value.with_shape(tuple(shape))
        return UNKNOWN if rng.random() < 0.15 else value

    for _ in range(CALLS):
        args, lengths = MAKERS[name](rng, name)
        if expected := outcome(lambda: getattr(einops, name)(*args, **lengths), Exception):  # noqa: B023
            less = vaguer(described(args)), {key: vaguer(n) for key, n in lengths.items()}
            found = specs_in(apply(f"einops.{name}", *less))
            for spec, true in zip(found, specs_in(expected), strict=False):
                assert unify(spec.shape, true.shape) is not None, less
                assert not isinstance(spec.dtype, str) or spec.dtype == true.dtype, less


def test_named_sizes_give_the_true_sizes_once_they_are_filled_in():
    rng = random.Random(0)
    for _ in range(CALLS):
        (x, pattern), lengths = regrouping(rng, "rearrange")
        x = tt.stack(x) if isinstance(x, list) else x
        expected = einops.rearrange(x, pattern, **lengths).shape
        # An axis whose size the call fixes cannot have a name of its own.
        shape = list(x.shape)
        for place, size in enumerate(x.shape):
            trial = TensorSpec(
                shape=(*shape[:place], named(f"N{place}", size), *shape[place + 1 :])
            )
            if outcome(lambda: RULES["einops.rearrange"](trial, pattern, **lengths), REFUSALS):  # noqa: B023
                shape = list(trial.shape)
        found = RULES["einops.rearrange"](TensorSpec(shape=tuple(shape)), pattern, **lengths)
        assert tuple(substitute(size, lambda name: name.key) for size in found.shape) == expected


def test_an_ellipsis_carries_a_named_segment():
    batch, n = Variadic("Ts"), named("N")
    x = TensorSpec("float32", (batch, 2 * n))
    assert RULES["einops.rearrange"](x, "... (n k) -> k ... n", k=2).shape == (2, batch, n)
    with pytest.raises(tt.ShapeError, match=r"is 2\*N \+ 1, which does not divide by 2"):
        RULES["einops.rearrange"](x.with_shape((2 * n + 1,)), "(n k) -> k n", k=2)
