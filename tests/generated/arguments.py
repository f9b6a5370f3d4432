"""Source for the arguments of one random step: mostly right for its tensor, sometimes wrong."""

import math

DTYPES = [
    *["float32"] * 8,
    *["float64", "int64", "bool"] * 3,
    *["int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"],
    *["float16", "bfloat16", "complex64", "complex128"],
]


def fresh(shape, dtype):
    return f"tt.uniform({tuple(shape)}, 1, 4).astype(tt.{dtype})"


class Arguments:
    """Fills a template through `str.format_map`: each `{name}` calls the method of that name."""

    def __init__(self, rng, name, shape, dtype, earlier):
        self.rng, self.name, self.shape, self.own_dtype = rng, name, list(shape), dtype
        self.earlier = earlier
        self.rank = len(shape)
        self.chosen_axis = self.any_axis()
        self.chosen_size = self.size()

    def __getitem__(self, placeholder):
        return getattr(self, placeholder)()

    def slip(self):
        return self.rng.random() < 0.07

    def perturbed(self, shape):
        shape = list(shape)
        if self.slip():
            place = self.rng.randint(0, len(shape))
            shape[place : place + self.rng.randint(0, 1)] = [self.size()] * self.rng.randint(0, 1)
        return tuple(shape)

    def tensor(self, shape, dtype=None):
        shape = self.perturbed(shape)
        alike = [name for name, known in self.earlier.items() if known == shape]
        if alike and dtype is None and self.rng.random() < 0.4:
            return self.rng.choice(alike)
        usual = dtype or (self.own_dtype if self.rng.random() < 0.6 else self.dtype_name())
        return fresh(shape, self.dtype_name() if self.slip() else usual)

    def weights(self, *shape):
        return self.tensor(shape, self.own_dtype)

    def zeros(self, shape):
        dtype = "float32" if self.slip() else self.rng.choice(["int64", "int32", "uint8"])
        return f"tt.zeros({self.perturbed(shape)}, dtype=tt.{dtype})"

    def extent(self, axis):
        return self.shape[axis] if -self.rank <= axis < self.rank else 2

    def resized(self, size):
        place = self.chosen_axis % max(self.rank, 1)
        return [size if axis == place else own for axis, own in enumerate(self.shape)]

    def broadcastable(self, shape):
        return [
            self.rng.choice([1, size, size]) for size in shape[self.rng.randint(0, len(shape)) :]
        ]

    # Plain values.

    def x(self):
        return self.name

    def size(self):
        return self.rng.randint(1, 4)

    def n(self):
        return self.chosen_size

    def small(self):
        return self.rng.randint(0, 2)

    def signed(self):
        return self.rng.randint(-3, 3)

    def flag(self):
        return self.rng.random() < 0.5

    def scalar(self):
        return self.rng.choice([*[self.literal()] * 7, "np.float64(2)", "np.int8(1)"])

    def literal(self):
        return self.rng.choice(["2", "1", "2", "1.5", "0.5", "True", "1j"])

    def dtype_name(self):
        return self.rng.choice(DTYPES)

    def dtype(self):
        return f"tt.{self.dtype_name()}"

    def own(self):
        return f"tt.{self.own_dtype}"

    def any_axis(self):
        return (
            self.rng.randint(-4, 4)
            if self.slip() or not self.rank
            else self.rng.randrange(-self.rank, self.rank)
        )

    def axis(self):
        return self.chosen_axis

    def new_axis(self):
        return self.rng.randint(-self.rank - 1, self.rank + self.slip())

    def axes(self):
        some = tuple(self.rng.sample(range(self.rank), self.rng.randint(0, self.rank)))
        return self.rng.choice(
            [None, self.axis(), self.axis(), some, (self.axis(), self.any_axis())]
        )

    def unit_axis(self):
        return self.shape.index(1) if 1 in self.shape else self.axis()

    def order(self):
        return self.perturbed(self.rng.sample(range(self.rank), self.rank))

    def any_shape(self):
        return tuple(
            self.rng.choice([0, *[1, 2, 3, 4, 5] * 6]) for _ in range(self.rng.randint(0, 4))
        )

    def new_shape(self):
        left, sizes = math.prod(self.shape), []
        for _ in range(self.rng.randint(0, 3)):
            sizes.append(self.rng.choice([size for size in range(1, 9) if left % size == 0]))
            left //= sizes[-1]
        sizes.insert(self.rng.randint(0, len(sizes)), self.rng.choice([left, -1]))
        return self.perturbed(sizes)

    def wider_shape(self):
        grown = [self.size() if size == 1 else size for size in self.shape]
        return self.perturbed([self.size()] * self.small() + grown)

    def counts(self):
        return tuple(self.rng.randint(1, 2) for _ in range(self.rng.randint(1, 3)))

    def widths(self):
        pairs = tuple((self.small(), self.small()) for _ in range(max(self.rank, 1) + self.slip()))
        return self.rng.choice([self.small(), pairs[0], pairs, pairs])

    def last(self):
        return self.extent(-1) + self.slip()

    def channels(self):
        return self.extent(1) + self.slip()

    def pair(self):
        return self.rng.choice(
            [self.rng.randint(1, 3), (self.rng.randint(1, 3), self.rng.randint(1, 2))]
        )

    def stride(self):
        return self.rng.randint(1, 3)

    def reduction(self):
        return repr(self.rng.choice(["mean", "sum", "none"]))

    def bound(self):
        return self.rng.choice(["", "", self.rng.randint(-5, 5)])

    def pad_mode(self):
        return repr(self.rng.choice(["edge", "reflect", "symmetric", "wrap"]))

    def basic_item(self, axis):
        size = self.extent(axis) + self.slip()
        step = self.rng.choice(["", "", 2, 3, -1, -2])
        position = self.rng.randint(-size, max(size - 1, 0))
        return self.rng.choice([":", f"{self.bound()}:{self.bound()}:{step}", str(position)])

    def array_item(self, axis):
        if not self.extent(axis) or self.flag():
            return self.basic_item(axis)
        shape = self.rng.choice([(self.n(),), (self.n(),), (2, 1), (1,), ()])
        return self.rng.choice([self.zeros(shape), str([-1] * self.n())])

    def index_of(self, item):
        count = self.rng.randint(0, self.rank) + self.slip()
        gap = self.rng.choice([count, count, self.rng.randint(0, count)])
        items = [item(axis) for axis in (*range(gap), *range(gap - count, 0))]
        items[gap:gap] = ["..."] * (gap < count or not items)
        for _ in range(self.rng.choice([0, 0, 1, 2])):
            items.insert(self.rng.randint(0, len(items)), "None")
        return ", ".join(items)

    def basic_index(self):
        return self.index_of(self.basic_item)

    def array_index(self):
        return self.index_of(self.array_item)

    def subscripts(self):
        """An einsum's subscripts and its second operand."""
        own = "abcdefghijklmnop"[: self.rank]
        shared = self.rng.sample(range(self.rank), self.rng.randint(0, min(self.rank, 3)))
        other = "".join(own[axis] for axis in shared) + "z"
        output = "".join(self.rng.sample(own + "z", self.rng.randint(0, self.rank + 1)))
        arrow = self.rng.choice([f"->{output}", f"->{output}", ""])
        operand = self.tensor([*(self.shape[axis] for axis in shared), self.size()])
        return f'"{own},{other}{arrow}", {self.name}, {operand}'

    # Tensors.

    def same(self):
        return self.tensor(self.shape)

    def twin(self):
        return self.weights(*self.shape)

    def other(self):
        return self.tensor(self.broadcastable(self.wider_shape()))

    def array(self):
        # NumPy's stubs have no bfloat16.
        return f"{self.other()}.astype(tt.{self.rng.choice(['complex64', 'bool'])}).numpy()"

    def narrower(self):
        return self.tensor(self.broadcastable(self.shape))

    def operand(self):
        return self.other() if self.rng.random() < 0.7 else self.scalar()

    def mask(self):
        return self.tensor(self.broadcastable(self.shape), "bool")

    def leading_mask(self):
        return self.tensor(self.shape[: self.rng.randint(1, 2)], "bool")

    def joinable(self):
        return self.tensor(self.resized(self.size()))

    def vector(self):
        return self.tensor([self.size()])

    def right_factor(self):
        matrix = [self.extent(-1), self.size()]
        return self.tensor(
            self.rng.choice([matrix[:1], matrix, self.broadcastable(self.shape[:-2]) + matrix])
        )

    def positions(self):
        return self.zeros([self.n()])

    def positions_along(self):
        return self.zeros(self.resized(self.n()))

    def labels(self):
        return self.zeros(self.shape[:1] + self.shape[2:] if self.rank > 1 else [])

    def square(self):
        """Positive definite matrices that multiply the tensor from the left."""
        size = self.extent(max(-2, -self.rank))
        return (
            f"tt.broadcast_to(tt.eye({size}, dtype={self.own()}), {(*self.shape[:-2], size, size)})"
        )

    def matrix(self):
        return self.weights(self.n(), self.extent(-1))

    def bias(self):
        return self.rng.choice(["None", self.weights(self.n())])

    def kernels(self):
        return self.weights(self.n(), self.extent(1), *(self.stride() for _ in self.shape[2:]))

    def grouped_kernels(self):
        outputs = self.extent(1) * self.n() + self.slip()
        return f"{self.weights(outputs, 1, *[1] * len(self.shape[2:]))}, groups={self.extent(1)}"

    def per_channel(self):
        return self.weights(self.extent(1))

    def per_feature(self):
        return self.weights(self.extent(-1))

    def state(self):
        """The first state of a recurrent layer, for input whose batch is axis 1."""
        return self.weights(1, *self.shape[1:-1], self.n())

    def lengths(self):
        return self.zeros(self.shape[1:-1])

    def masked(self):
        return f"{self.name}.with_mask({self.mask()})"

    def keys(self):
        return self.weights(*self.shape[:-2], self.n(), self.extent(-1))

    def values(self):
        return self.weights(*self.shape[:-2], self.n(), self.size())

    def scores_mask(self):
        return self.tensor(self.broadcastable([*self.shape[:-1], self.n()]), "bool")
