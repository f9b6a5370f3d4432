"""`typedtensor check` on PyTorch code."""

import sys
from itertools import pairwise

import pytest

from benchmarks.check import append, write_project
from tests.cli.command import check, findings, write
from tests.test_docs import PAGES

QUOTED = [
    pytest.param(file, output, id=f"{page} {file.title}")
    for page, blocks in PAGES.items()
    for file, output in pairwise(blocks)
    if output.title.startswith("typedtensor check")
]


@pytest.mark.parametrize(("file", "output"), QUOTED)
def test_the_docs_quote_its_output(file, output, tmp_path):
    done = check(write(tmp_path, {file.title: file.text}), *output.title.split()[2:])
    assert (done.returncode, done.stdout, done.stderr) == (1, output.text, "")


def test_only_what_is_new_is_analysed(tmp_path):
    program = """if True:
        from typedtensor.__main__ import main
        from typedtensor.mypy_plugin import TensorPlugin

        def logged(plugin, file, usual=TensorPlugin.get_additional_indirect_deps):
            print(file.fullname, file=log, flush=True)
            return usual(plugin, file)

        log, TensorPlugin.get_additional_indirect_deps = open("log", "w"), logged
        main()
    """

    def analysed(folder, *flags):
        found = findings(folder, ".", *flags, program=(sys.executable, "-c", program))
        return {(file, code) for file, _, code in found}, {*(folder / "log").read_text().split()}

    for name in "first", "second":
        write_project(tmp_path / name / name, lines=100, files=2)
    assert not analysed(tmp_path / "first")[0]

    # Another project, with other options, takes PyTorch from the cache.
    project, flags = tmp_path / "second", ["--disable", "tensor-reshape"]
    edited = project / "second/part_1.py"
    append(project / "second/part_0.py", "from .part_1 import Model1\n")
    found, modules = analysed(project, *flags)
    assert not found
    assert modules == {"second", "second.config", "second.part_0", "second.part_1"}

    # An edit within a function leaves the importers alone, though it moves every line.
    edited.write_text("\n" + edited.read_text().replace("k.transpose(-2, -1)", "k"))
    assert analysed(project, *flags) == ({("second/part_1.py", "tensor-shape")}, {"second.part_1"})
