"""Print the requirements of one of the package's extras, or of its `build`."""

import sys
import tomllib
from pathlib import Path

PROJECT = tomllib.loads(Path("pyproject.toml").read_text())
EXTRAS = PROJECT["project"]["optional-dependencies"]
EXTRAS["build"] = PROJECT["build-system"]["requires"]


def show(extra: str) -> None:
    for requirement in EXTRAS[extra]:
        if requirement.startswith("fastlogit["):
            for inner in requirement.removeprefix("fastlogit[").removesuffix("]").split(","):
                show(inner)
        else:
            print(requirement)


show(sys.argv[1])
