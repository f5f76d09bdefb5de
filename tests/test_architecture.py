"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import inspect
import re

import pytest
from support import ROOT

import bayesclf as bc
from bayesclf._estimators.predictor import Predictor

PACKAGE = ROOT / "bayesclf"
PUBLIC = [getattr(bc, name) for name in bc.__all__ if inspect.isclass(getattr(bc, name))]
CLASSIFIERS = [kind for kind in PUBLIC if issubclass(kind, Predictor)]


def ours(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("bayesclf")]


def test_no_public_class_is_deep():
    assert max(len(ours(kind)) for kind in PUBLIC) <= 6


def test_only_the_estimators_touch_their_private_members():
    names = {
        name
        for kind in CLASSIFIERS
        for base in ours(kind)
        for name in (*vars(base), *inspect.get_annotations(base))
        if re.match("_[a-z]", name)
    }
    assert {"_fit", "_current_fit", "_kind"} <= names
    touched = [
        f"{path.name}: {ast.unparse(node)}"
        for path in PACKAGE.rglob("*.py")
        if not {"_estimators", "priors"} & set(path.relative_to(PACKAGE).parts)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in names
        if ast.unparse(node.value) != "self"
    ]
    assert touched == []


def test_the_page_names_files_that_exist():
    paths = re.findall(r"`([\w/]+/[\w.]*)`", (ROOT / "docs/architecture.md").read_text())
    assert len(paths) > 20
    assert [
        path for path in paths if not ((PACKAGE / path).exists() or (ROOT / path).exists())
    ] == []


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_help_shows_every_setting_at_the_margin(kind):
    lines = inspect.getdoc(kind).partition("\nExamples\n")[0].splitlines()
    described = ", ".join(line.partition(" : ")[0] for line in lines if not line.startswith(" "))
    assert set(inspect.signature(kind).parameters) <= set(described.split(", "))
    assert not [line for line in lines if line.startswith(" " * 5)]
