"""The package's layers import only downwards, and all of them ship."""

import ast
import configparser
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "core": {"numpy"},
    "timeline": {"core", "numpy"},
    "media": {"core", "numpy", "av"},
    "models": {"core", "torch"},
    "engine": {"core", "models", "numpy", "torch"},
    "job": {"core", "media", "timeline", "engine", "numpy"},
    "training": {"core", "media", "models", "engine", "numpy", "torch"},
    "evaluation": {"core", "media", "timeline", "models", "engine", "job", "numpy", "torch"},
    "cli": {"core", "engine", "job", "training", "evaluation"},
}


def imported(path):
    """Our layers and others' packages, wherever in the file."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            names |= {module.removeprefix("framerate.").split(".")[0] for module in modules}
    return names


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports(layer):
    names = set().union(*map(imported, (ROOT / "framerate" / layer).rglob("*.py")))
    assert names & {*MAY_IMPORT, "numpy", "torch", "av"} <= {layer, *MAY_IMPORT[layer]}


def test_every_package_is_listed():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "framerate").rglob("__init__.py")}
    assert set(setup["options"]["packages"].split()) == folders | {"framerate.weights"}


def test_only_media_imports_pyav():
    paths = (
        path.relative_to(ROOT / "framerate") for path in (ROOT / "framerate").rglob("*.py") if "av" in imported(path)
    )
    assert {path.parts[0] for path in paths} == {"media"}
