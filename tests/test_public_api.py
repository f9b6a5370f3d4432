import inspect

import typedtensor as tt
from tests.public_api import PINNED, describe


def test_nothing_public_is_gone_or_changed():
    assert sorted(set(PINNED.read_text().splitlines()) - set(describe())) == []


def test_everything_public_is_pinned():
    unpinned = sorted(set(describe()) - set(PINNED.read_text().splitlines()))
    assert unpinned == [], "if these are here to stay, run `python -m tests.public_api`"


def test_every_public_function_and_class_has_a_docstring():
    for module in (tt, tt.linalg, tt.fft, tt.autograd, tt.nn, tt.nn.functional, tt.optim, tt.data):
        values = {name: getattr(module, name) for name in module.__all__}
        assert [name for name, v in values.items() if callable(v) and not inspect.getdoc(v)] == []
