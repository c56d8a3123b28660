"""`help()` and the manual's reference are whole. The examples themselves run as doctests."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import geoevent_nb as ge

PUBLIC = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module in [
        ("ge", ge),
        ("ge.sources", ge.sources),
        ("ge.mishaps", ge.mishaps),
        ("ge.datasets", ge.datasets),
    ]
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
# A function gives these back, and its example shows them.
RESULTS = {
    ge.Explorer,
    ge.Verdict,
    ge.Stress,
    *(ge.BuildSheet, ge.Chain, ge.ClusterRun, ge.Comparison, ge.Condition, ge.Config, ge.Explanation),
    *(ge.Finding, ge.Findings, ge.Profile, ge.Recording, ge.Run, ge.Stats, ge.Sweep, ge.Visits),
}


REFERENCE = "\n".join(
    page.read_text(encoding="utf-8")
    for page in (Path(__file__).parents[1] / "docs" / "reference").glob("*.md")
)


def is_called_by_users(value):
    if inspect.isclass(value):
        return value not in RESULTS and not issubclass(value, Exception)
    return True


ENTRIES = re.findall(r"^::: geoevent_nb\.(\S+)\n(?: .*\n)*? +members: \[(.*)\]", REFERENCE, re.M)
# A class's promised members are those that its entry lists. An attribute that only instances have is None.
MEMBERS = {
    f"{cls}.{name}": getattr(PUBLIC[f"ge.{cls}"], name, None)
    for cls, names in ENTRIES
    for name in names.split(", ")
}
CALLED = {name: value for name, value in PUBLIC.items() if is_called_by_users(value)}
METHODS = {
    name: member for name, member in MEMBERS.items() if inspect.isfunction(member) or inspect.ismethod(member)
}


def described(value):
    """The names under Parameters."""
    sections = re.findall(
        r"^(?:Other )?Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-{3,}$|\Z)", inspect.getdoc(value) or "", re.M | re.S
    )
    heads = re.findall(r"^(\S.*?)(?: : .*)?$", "\n".join(sections), re.M)
    return {name.strip(" *\\") for head in heads for name in head.split(",")}


def arguments(value):
    return {name for name in inspect.signature(value).parameters if name != "self" and name[0] != "_"}


@pytest.mark.parametrize("name", PUBLIC | MEMBERS)
def test_it_has_a_docstring(name):
    value = (PUBLIC | MEMBERS)[name]
    if value is None or inspect.ismemberdescriptor(value):  # An attribute's docstring is only in the source.
        cls, attribute = name.rsplit(".", 1)
        assert re.search(rf'\b{attribute}\b.*\n +"""', inspect.getsource(PUBLIC[f"ge.{cls}"]))
    else:
        assert vars(value).get("__doc__") if inspect.isclass(value) else inspect.getdoc(value)


@pytest.mark.parametrize("name", CALLED | METHODS)
def test_each_argument_is_under_parameters(name):
    value = (CALLED | METHODS)[name]
    assert arguments(value) <= described(value)
    if not any(each.kind is each.VAR_KEYWORD for each in inspect.signature(value).parameters.values()):
        assert described(value) <= arguments(value)


@pytest.mark.parametrize("name", CALLED)
def test_an_example_runs_and_shows_a_result(name):
    examples = doctest.DocTestParser().get_examples(CALLED[name].__doc__ or "")
    assert any(example.want and not example.options.get(doctest.SKIP) for example in examples)


def test_the_reference_has_each_public_name_once():
    assert sorted(f"ge.{name}" for name in re.findall(r"^::: geoevent_nb\.(\S+)", REFERENCE, re.M)) == sorted(
        PUBLIC
    )
