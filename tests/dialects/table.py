"""Walk a dialect's tables against the real library.

An example is the text of a call's arguments, the receiver first, in which `Draw`'s names stand
for random values: `"f(n, k), f(k, m)"` or `"x, axis=axis, keepdims=flag"`. Each is drawn many
times. The rule must give what the real call gives, and refuse just what it raises for. Told less
about an argument, it must neither refuse a call that runs nor contradict its result.
"""

import contextlib
import operator
import pkgutil
import random
import warnings
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from tests.rules.vagueness import vaguer, variants
from typedtensor._rules import catalog
from typedtensor._rules.dialect import Dialect, Held
from typedtensor._rules.promotion import KIND
from typedtensor._rules.shapes import is_ranked, unify
from typedtensor._rules.sizes import UNKNOWN, Vague
from typedtensor._rules.specs import OpenDType, Repeated, Scalar, TensorSpec, members, scalar_kind

TRIALS = 25
VAGUE_TRIALS = 2


class Library(NamedTuple):
    """`describe` gives what a rule takes for one of the library's arrays, scalars or dtypes.

    For any other value it gives the value back. `names` are for examples to use.
    """

    dialect: Dialect
    module: object
    dtypes: tuple[str, ...]
    from_numpy: Callable
    describe: Callable
    names: dict


class Loose(str):
    """An example whose result may be partly untracked, or whose call may raise for its values."""


class Draw(dict):
    """The names in an example. Lower-case sizes hold for one trial; the rest are drawn anew.

    n, m, k      sizes from 1 to 4            x     any array of up to 3 axes
    s            a size                       axis  an axis, at times out of range
    shape        a tuple of sizes             axes  None, an axis or a tuple of them
    flag         True or False                dtype one of the library's dtypes
    number       a Python scalar              one_of(...)
    a(*sizes)    an array of any dtype; f, i, b and c make floating, integer, bool and complex ones
    """

    def __init__(self, library, rng):
        self.library, self.rng = library, rng
        super().__init__(library.names, **{name: rng.randint(1, 4) for name in "nmk"})
        kinds = {"f": "floating", "i": "integer", "b": "bool", "c": "complex"}
        for name, kind in kinds.items():
            self[name] = self._maker([d for d in library.dtypes if KIND[d] == kind])
        self["a"] = self._maker(library.dtypes)
        self["one_of"] = lambda *choices: rng.choice(choices)
        self["arguments"] = lambda *args, **options: (args, options)

    def __missing__(self, name):
        rng = self.rng
        return {
            "s": lambda: rng.choice([1, self["n"], self["n"], self["m"]]),
            "shape": lambda: tuple(self["s"] for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3]))),
            "x": lambda: self["a"](*self["shape"]),
            "axis": lambda: rng.choice([0, 0, 0, -1, -1, 1, 1, -2, 2, -3, 3]),
            "axes": lambda: rng.choice([None, self["axis"], (self["axis"], self["axis"])]),
            "flag": lambda: rng.random() < 0.5,
            "dtype": lambda: getattr(self.library.module, rng.choice(self.library.dtypes)),
            "number": lambda: rng.choice([True, 2, 2, 1.5, 1.5, 1j]),
        }[name]()

    def _maker(self, dtypes):
        def make(*shape):
            dtype = self.rng.choice(dtypes)
            values = np.random.default_rng(self.rng.getrandbits(32)).uniform(0.1, 1, shape)
            # Integers are 0, which is an index into any axis.
            values = values > 0.5 if dtype == "bool" else values
            return self.library.from_numpy(np.asarray(values).astype(dtype))

        return make


def check_entry(library, path, examples):
    """Compare one entry with the library. Each example must run, and be tracked, at least once."""
    for example in [examples] if isinstance(examples, str) else examples:
        rng, code = random.Random(f"{path} {example}"), compile(f"arguments({example})", "", "eval")
        tracked = trials = 0
        while trials < TRIALS or (not tracked and trials < 20 * TRIALS):
            trials += 1
            args, options = eval(code, {}, Draw(library, rng))
            is_loose, with_less = isinstance(example, Loose), tracked < VAGUE_TRIALS
            tracked += _trial(library, path, args, options, is_loose, with_less)
        assert tracked, f"{path}({example}) never ran with a tracked result"


def _trial(library, path, args, options, is_loose, with_less):
    specs, spec_options = described(library, args), described(library, options)
    name, call = f"{library.dialect.library}.{path}", f"{path}{specs} {spec_options}"
    told = outcome(catalog.REFUSALS, catalog.apply, name, specs, spec_options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        real = outcome(Exception, _real(library, path), *args, **options)
    if isinstance(real, Exception):
        assert is_loose or isinstance(told, Exception), f"{call} gave {told}, but raises {real!r}"
        return False
    assert not isinstance(told, Exception), f"{call} runs, but was refused: {told}"
    real = described(library, real)
    assert _agrees(told, real, exactly=not is_loose), f"{call} gave {told}, not {real}"
    for less, less_options in variants(specs, spec_options, vaguer) if with_less else ():
        vague = outcome(catalog.REFUSALS, catalog.apply, name, less, less_options)
        assert _agrees(vague, real, exactly=False), f"{path}{less} {less_options} gave {vague!r}"
    return told is not UNKNOWN or not _has_arrays(real)


def outcome(errors, function, /, *args, **options):
    try:
        return function(*args, **options)
    except errors as error:
        return error


def _real(library, path):
    name = path.rpartition(".")[2]
    if path in library.dialect.attributes:
        return operator.attrgetter(name)
    if path in library.dialect.methods:
        return lambda receiver, *args, **options: getattr(receiver, name)(*args, **options)
    if library.dialect.fullname(path) == path:
        return pkgutil.resolve_name(path)
    return reduce(getattr, path.split("."), library.module)


def described(library, value):
    if (own := library.describe(value)) is not value:
        return own
    if isinstance(value, dict):
        return {key: described(library, item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        items = [described(library, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _has_arrays(real):
    if isinstance(real, list | tuple):
        return any(map(_has_arrays, real))
    return isinstance(real, TensorSpec) or (isinstance(real, Scalar) and real.dtype is not None)


def _agrees(told, real, exactly):
    """Whether what a rule told is true of the real result, and `exactly` all there is to tell."""
    match told:
        case Vague():
            return not (exactly and _has_arrays(real))
        case Held(container, items):
            return (container == "builtins.list") == isinstance(real, list) and _agrees(
                items, tuple(real), exactly
            )
        case Repeated(item):
            return isinstance(real, tuple) and all(_agrees(item, one, exactly) for one in real)
        case OpenDType():
            return not exactly and real in told.members
        case tuple() if not is_ranked(told):
            return not exactly and unify(told, real) is not None
        case tuple():
            is_as_long = isinstance(real, tuple) and len(told) == len(real)
            return is_as_long and all(map(_agrees, told, real, [exactly] * len(real)))
        case TensorSpec():
            if isinstance(real, Scalar) and real.dtype and not is_ranked(told.shape):
                real = TensorSpec(real.dtype, (), library=told.library)
            if exactly or not isinstance(real, TensorSpec):
                return told == real
            return real.dtype in members(told.dtype) and unify(told.shape, real.shape) is not None
        case Scalar(kind, None):
            return kind == scalar_kind(real)
        case Scalar(_, dtype):
            with contextlib.suppress(AttributeError):
                return dtype == real.dtype if exactly else real.dtype in members(dtype)
            return False
    return told == real
