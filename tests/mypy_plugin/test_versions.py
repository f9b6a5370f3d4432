"""The plugin under versions of mypy that it is, and is not, tested with."""

import tomllib

import pytest
from packaging.requirements import Requirement

from tests.mypy_plugin.harness import ROOT
from typedtensor.mypy_plugin import plugin
from typedtensor.mypy_plugin.versions import TESTED


@pytest.mark.parametrize("version", ["2.4.0", "2.5.3", "2.5.0+dev.1a2b3c"])
def test_a_tested_version_is_passed_in_silence(version, capsys):
    plugin(version)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("version", ["1.19.1", "2.3.1", "2.6.0", "2.40.0", "3.4.0"])
def test_another_version_gets_a_warning_and_the_plugin(version, capsys):
    assert plugin(version) is plugin("2.5.0")
    output, warning = capsys.readouterr()
    assert not output
    assert f"tested with mypy 2.4 and 2.5, and this is mypy {version}" in warning


def test_the_package_asks_for_just_the_tested_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (requirement,) = map(Requirement, project["optional-dependencies"]["mypy"])
    versions = [f"{major}.{minor}" for major in range(1, 5) for minor in range(30)]
    assert tuple(requirement.specifier.filter(versions)) == TESTED
    assert f'"mypy=={TESTED[0]}.0"' in (ROOT / "Makefile").read_text()
