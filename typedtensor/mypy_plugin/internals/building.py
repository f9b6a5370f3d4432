"""A run of mypy within this process, on modules that are all named beforehand."""

import gc
import io
import json
import os
import sys
import traceback
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Final, NamedTuple

from mypy import build
from mypy.checker import TypeChecker
from mypy.defaults import RECURSION_LIMIT
from mypy.error_formatter import JSONFormatter
from mypy.errors import CompileError, ErrorInfo, Errors, ErrorWatcher
from mypy.fscache import FileSystemCache
from mypy.known_modules import reset_known_modules_cache
from mypy.modulefinder import BuildSource, BuildSourceSet, SearchPaths, default_lib_path
from mypy.options import Options
from mypy.plugin import ChainedPlugin, Plugin
from mypy.plugins.default import DefaultPlugin
from mypy.types import instance_cache
from mypy.typestate import reset_global_state
from mypy.version import __version__

# What mypy's own command sets. It makes many objects and frees few.
_GC_THRESHOLDS: Final = (200_000, 30, 30)


class Report(NamedTuple):
    """Columns count from 1."""

    module: str
    line: int
    column: int
    end_line: int
    end_column: int
    code: str
    message: str
    notes: tuple[str, ...]


class Failure(Exception):
    """mypy could not go on. `module` is the one at fault, if any is."""

    def __init__(self, cause: str, module: str | None, line: int = 1) -> None:
        super().__init__(cause)
        self.module, self.line = module, line


class Build:
    """As `mypy.build.build`, which would search the working directory and hide its checkers."""

    def __init__(self, options: Options) -> None:
        self._options, self._files = options, FileSystemCache()
        self._sources: list[BuildSource] = []
        self._graph: build.Graph = {}
        self._lines: list[tuple[str, str]] = []

    def add(self, module: str, path: str, text: str, encoding: str) -> None:
        """mypy misses some coding lines, but keeps no cache for a text that it is handed."""
        is_plain = encoding.startswith("utf-8")
        self._sources.append(BuildSource(path, module, None if is_plain else text))
        # mypy trusts a file of the same size and second. So a checksum stands in for the time.
        if status := self._files.stat_or_none(path):
            stamp = zlib.crc32(text.encode())
            self._files.stat_or_none_cache[path] = os.stat_result((*status[:8], stamp, stamp))

    def forget_errors(self, module: str) -> None:
        """mypy caches a module's interface before it checks its functions.

        A run that ended between the two would leave the old errors to stand for the new text.
        """
        state = self._graph[module]
        record, _, _ = build.get_cache_names(module, state.xpath, state.options)
        state.manager.metastore.remove(build.get_meta_ex_name(record))

    def checker_of(self, module: str) -> TypeChecker:
        """The checker of a module that is being checked."""
        return self._graph[module].type_checker()

    def run(self, plugin: Plugin, packages: Sequence[str], wanted: set[str]) -> list[Report]:
        """The errors in the `wanted` modules. Imports are also looked for among the `packages`."""
        sys.setrecursionlimit(RECURSION_LIMIT)
        gc.set_threshold(*_GC_THRESHOLDS)
        instance_cache.reset()
        reset_known_modules_cache()
        manager = self._manager(plugin, packages)
        reset_global_state()
        try:
            with _failing_by_module(manager.errors):
                # As mypy does: what is loaded holds no garbage, so it counts as old.
                gc.disable()
                self._graph = build.load_graph(self._sources, manager)
                gc.freeze()
                gc.unfreeze()
                gc.enable()
                manager.import_map.update((n, s.dependencies_set) for n, s in self._graph.items())
                build.process_graph(self._graph, manager)
        finally:
            manager.commit()
            manager.metastore.close()
        simple = manager.errors.simplify_path
        names = {simple(s.path): s.module for s in self._sources if s.path and s.module in wanted}
        return [_report(names[file], line) for file, line in self._lines if file in names]

    def _manager(self, plugin: Plugin, packages: Sequence[str]) -> build.BuildManager:
        options, home, formatter = self._options, build.default_data_dir(), JSONFormatter()
        typeshed = default_lib_path(home, options.python_version, custom_typeshed_dir=None)
        return build.BuildManager(
            home,
            SearchPaths((), (), tuple(packages), tuple(typeshed)),
            ignore_prefix=os.getcwd(),
            source_set=BuildSourceSet(self._sources),
            reports=None,
            options=options,
            version_id=__version__,
            plugin=ChainedPlugin(options, [plugin, DefaultPlugin(options)]),
            plugins_snapshot={},
            errors=Errors(options, error_formatter=formatter),
            error_formatter=formatter,
            flush_errors=lambda file, lines, _: self._lines.extend((file or "", n) for n in lines),
            fscache=self._files,
            stdout=io.StringIO(),
            stderr=io.StringIO(),
            metastore=build.create_metastore(options, parallel_worker=False),
        )


@contextmanager
def _failing_by_module(errors: Errors) -> Iterator[None]:
    """Turn what ends a run into a `Failure`. On its way out, mypy prints to the real streams."""
    printed, lenient = io.StringIO(), ErrorWatcher(errors, filter_errors=_never_blocking)
    try:
        with lenient, redirect_stdout(printed), redirect_stderr(printed):
            yield
    except CompileError as error:
        raise Failure(" ".join(error.messages), error.module_with_blocker) from error
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{error!r} at {Path(frame.filename).name}:{frame.lineno}"
        function = errors.scope.function if errors.scope else None
        raise Failure(cause, errors.current_module(), function.line if function else 1) from error


def _never_blocking(file: str, error: ErrorInfo) -> bool:
    """mypy would stop at much that Python runs, such as the comment `# type: one of two`."""
    error.blocker = False
    return False


def _report(module: str, line: str) -> Report:
    said = json.loads(line)
    start, end = (said["line"], said["column"] + 1), (said["end_line"], said["end_column"] + 1)
    notes = tuple((said["hint"] or "").splitlines())
    return Report(module, *start, *end, said["code"], said["message"], notes)
