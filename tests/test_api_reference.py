"""Everything public is described, has an example that runs, and is in the reference."""

import doctest
import inspect
import re
from functools import cached_property

import matplotlib.pyplot as plt
import pytest
from support import ROOT

import bayesclf as bc
from bayesclf._estimators.predictor import Predictor
from bayesclf._models.custom import definition

MODULES = (bc, bc.decision, bc.plots, bc.priors, bc.testing, bc.theory)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
CLASSES = {name: own for name, own in PUBLIC.items() if inspect.isclass(own)}
CLASSIFIERS = {name: kind for name, kind in CLASSES.items() if issubclass(kind, Predictor)}
PAGES = sorted((ROOT / "docs/api").glob("*.md"))


def members(kind):
    """The public methods and properties of a class that bayesclf defines, by name."""
    found = {
        name: getattr(kind, name)
        for base in kind.__mro__
        if base.__module__.startswith("bayesclf")
        for name in vars(base)
        if not re.fullmatch(r"_\w*|set_\w+_request", name)
    }
    return {
        name: member
        for name, member in found.items()
        if isinstance(member, property | cached_property) or inspect.isroutine(member)
        if name not in getattr(kind, "_fields", ())
    }


MEMBERS = {
    f"{path}.{name}": member
    for path, kind in CLASSES.items()
    for name, member in members(kind).items()
}
EVERYTHING = PUBLIC | MEMBERS
# An inherited method or a second name has the same docstring, which need run only once.
EXAMPLES = {
    own.__doc__: name for name, own in reversed(EVERYTHING.items()) if ">>>" in (own.__doc__ or "")
}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The examples write files, open figures and define custom models."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(definition, "DEFINED", {})
    yield
    plt.close("all")


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("docstring", EXAMPLES, ids=EXAMPLES.get)
def test_the_example_runs_by_itself(docstring):
    names = {"__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(docstring, names, EXAMPLES[docstring], None, 0)
    assert not any(step.options for step in example.examples)
    # pandas pads its tables with trailing spaces.
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    messages = []
    result = runner.run(example, out=messages.append)
    assert result.attempted
    assert not result.failed, "".join(messages)


def test_every_public_class_and_function_has_an_example_of_its_own():
    has_example = re.compile(r"Examples\n *-{8}\n.*>>> ", re.DOTALL).search
    assert [name for name, own in PUBLIC.items() if not has_example(own.__doc__ or "")] == []
    assert len({own.__doc__ for own in PUBLIC.values()}) == len(set(PUBLIC.values()))


def test_every_public_method_and_property_has_a_docstring():
    assert {"bayesclf.LDA.decide", "bayesclf.LDA.coef_", "bayesclf.Validation.html"} <= {*MEMBERS}
    assert [name for name, member in MEMBERS.items() if not member.__doc__] == []


def test_every_parameter_is_described():
    # Users get these from bayesclf, and never construct them.
    results = (bc.Report, bc.Validation, bc.BayesclfError, bc.BayesclfWarning)
    absent = []
    for name, own in EVERYTHING.items():
        if callable(own) and own not in results:
            entries = re.findall(r"^(\w[\w, ]*) : .*\n    \S", inspect.getdoc(own), re.MULTILINE)
            described = {"self", *", ".join(entries).split(", ")}
            absent += [f"{name}({p})" for p in inspect.signature(own).parameters.keys() - described]
    assert absent == []


def test_every_public_object_has_one_entry_in_the_reference():
    entries = []
    for page in PAGES:
        directives = r"^\.\. (currentmodule|autoclass|autoexception|autofunction):: ([\w.]+)"
        for directive, name in re.findall(directives, page.read_text(), re.MULTILINE):
            if directive == "currentmodule":
                module = name
            else:
                entries.append(PUBLIC[f"{module}.{name}"])
    assert [name for name, own in PUBLIC.items() if entries.count(own) != 1] == []


def test_the_front_page_summarises_every_public_object_and_lists_every_page():
    front = (ROOT / "docs/api.md").read_text()
    rows = re.findall(r"^\| \[`([\w.]+)`\]\((\S+)\) \| (.*) \|$", front, re.MULTILINE)
    assert {PUBLIC[f"bayesclf.{name}"] for name, _, _ in rows} == set(PUBLIC.values())
    for name, page, summary in rows:
        assert summary.replace(r"\|", "|") == PUBLIC[f"bayesclf.{name}"].__doc__.splitlines()[0]
        assert re.search(rf":: {name.split('.')[-1]}\b", (ROOT / "docs" / page).read_text())
    assert sorted(re.findall(r"^api/(\S+)$", front, re.MULTILINE)) == sorted(p.stem for p in PAGES)


@pytest.mark.parametrize("kind", CLASSIFIERS.values())
def test_a_classifiers_page_has_a_table_of_all_its_methods(kind):
    (page,) = (text for p in PAGES if f"autoclass:: {kind.__name__}\n" in (text := p.read_text()))
    methods = {name for name, member in members(kind).items() if callable(member)}
    assert methods <= set(page.partition("autosummary::")[2].split())
