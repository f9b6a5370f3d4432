"""Making a rule's arguments more and less definite, and comparing the results."""

from typedtensor._rules.shapes import ANY_AXES, Variadic, unify
from typedtensor._rules.sizes import SOME, UNKNOWN, Formula, substitute
from typedtensor._rules.specs import ABSTRACT, ANY_DTYPE, Repeated, Scalar, TensorSpec, members

NUMBERS = {"B": 2, "T": 11, "D": 12, "H": 3, "K": 5}


def with_numbers(value, numbers=NUMBERS):
    if isinstance(value, Repeated):
        return Repeated(with_numbers(value.item, numbers))
    if isinstance(value, TensorSpec):
        return value.with_shape(with_numbers(value.shape, numbers))
    if isinstance(value, tuple | list):
        return type(value)(with_numbers(item, numbers) for item in value)
    if isinstance(value, slice):
        return slice(*with_numbers((value.start, value.stop, value.step), numbers))
    return substitute(value, lambda symbol: numbers[symbol.name])


def vaguer(value):
    """Everything less that the plugin might know of an argument."""
    if isinstance(value, TensorSpec):
        yield value.with_dtype(ANY_DTYPE)
        bases = (base for base in ABSTRACT.values() if {*members(value.dtype)} < {*base.members})
        yield from map(value.with_dtype, bases)
        for place in range(len(value.shape) + 1):
            first, last = value.shape[:place], value.shape[place:]
            for segment in (ANY_AXES, Variadic("Ts")):
                yield from map(value.with_shape, ((*first, segment), (segment, *last)))
            if last and not isinstance(last[0], Variadic):
                yield from (value.with_shape((*first, size, *last[1:])) for size in (SOME, UNKNOWN))
    elif isinstance(value, tuple | list):
        for place, item in enumerate(value):
            for other in vaguer(item):
                yield type(value)([*value[:place], other, *value[place + 1 :]])
            if isinstance(item, int | Formula) and not isinstance(item, bool):
                yield from ((*value[:place], ANY_AXES), (ANY_AXES, *value[place + 1 :]))
        if value and all(isinstance(item, type(value[0])) for item in value):
            is_list = isinstance(value, list)
            yield Repeated(SOME if is_list and type(value[0]) is int else UNKNOWN)
    elif isinstance(value, slice):
        bounds = (value.start, value.stop, value.step)
        yield from (slice(*less) for less in vaguer(bounds) if is_bounds(less))
    elif isinstance(value, bool):
        yield Scalar("bool")
    elif isinstance(value, int | Formula):
        yield from (SOME, Scalar("integer"))
    elif isinstance(value, float):
        yield Scalar("floating")
    if not isinstance(value, Variadic):
        yield UNKNOWN


def variants(args, options, others):
    """The call with each argument in turn replaced by each of `others(argument)`."""
    for place, value in enumerate(args):
        yield from (((*args[:place], new, *args[place + 1 :]), options) for new in others(value))
    for key, value in options.items():
        yield from ((args, {**options, key: new}) for new in others(value))


def is_bounds(value):
    return isinstance(value, tuple) and len(value) == 3 and ANY_AXES not in value


def consistent(vague, exact):
    if isinstance(vague, TensorSpec):
        dtype_fits = {*members(vague.dtype)} & {*members(exact.dtype)}
        return bool(dtype_fits) and unify(vague.shape, exact.shape) is not None
    if isinstance(vague, Repeated):
        items = [exact.item] if isinstance(exact, Repeated) else exact
        return all(consistent(vague.item, item) for item in items)
    if isinstance(vague, tuple):
        if ANY_AXES in vague or isinstance(exact, Repeated):
            return True
        return len(vague) == len(exact) and all(map(consistent, vague, exact))
    return vague in (UNKNOWN, SOME) or vague == exact
