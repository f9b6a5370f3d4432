"""pytest's `--typedtensor-check` option.

pytest loads this in every project that shares an environment with typedtensor, so it stands
outside the package and imports it only when the option is given.
"""

import inspect

import pytest

_PACKAGES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    description = "packages to run under typedtensor.checked"
    parser.addoption(
        "--typedtensor-check", default="", metavar="PACKAGES", help=f"comma-separated {description}"
    )
    parser.addini("typedtensor_check", description, type="args")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Switch checking on before a conftest.py can import the packages."""
    listed = [early_config.known_args_namespace.typedtensor_check]
    listed += early_config.getini("typedtensor_check")
    packages = " ".join(listed).replace(",", " ").split()
    early_config.stash[_PACKAGES] = packages
    if packages:
        from typedtensor import check_package

        try:
            early_config.add_cleanup(check_package(*packages))
        except (ImportError, ValueError) as error:
            raise pytest.UsageError(f"--typedtensor-check: {error}") from None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> None:
    """Check the helpers in test modules, which pytest's own importer loads."""
    packages = collector.config.stash.get(_PACKAGES, None)
    if not packages or not isinstance(collector, pytest.Module):
        return
    module = collector.obj
    if (
        any(f"{module.__name__}.".startswith(f"{package}.") for package in packages)
        and (inspect.isfunction(obj) or inspect.isclass(obj))
        and obj.__module__ == module.__name__
        and not (collector.funcnamefilter(name) or collector.classnamefilter(name))
    ):
        from typedtensor import checked

        vars(module)[name] = checked(obj)
