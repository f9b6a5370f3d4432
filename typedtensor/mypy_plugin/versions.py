"""The versions of mypy that the plugin is tested with. Its internals change between them."""

import sys
from typing import Final

TESTED: Final = ("2.4", "2.5")


def warn_if_untested(version: str) -> None:
    """Another version often works, so the run goes on, with its output and status untouched."""
    if ".".join(version.split(".")[:2]) not in TESTED:
        print(
            f"typedtensor: warning: the plugin is tested with mypy {' and '.join(TESTED)}, and "
            f"this is mypy {version}. If it crashes or misjudges a shape, install "
            f"'mypy=={TESTED[-1]}.*'.",
            file=sys.stderr,
        )
