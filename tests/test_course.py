"""The lessons run, have the parts that the course promises, and cover the syllabus."""

import itertools
import re

import nbformat
import pytest
import rebuild
from nbclient.exceptions import CellExecutionError
from support import ROOT

COURSE = sorted((ROOT / "notebooks").glob("*.ipynb"))
FRONT_PAGE = (ROOT / "docs/course.md").read_text()
TOPICS = re.findall(r"^\| (\d+) \| \[.*\]\(\.\./(.*)#(.*)\) \| (.*) \|$", FRONT_PAGE, re.MULTILINE)

each_lesson = pytest.mark.parametrize("path", COURSE, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def sources(cells, kind):
    return [cell.source for cell in cells if cell.cell_type == kind]


def sections(path):
    """The cells under each heading, with those of its subsections, by the heading's anchor."""
    found, open_sections = {}, []
    for cell in read(path).cells:
        if cell.cell_type == "markdown" and (heading := re.match(r"(#{1,3}) (.*)", cell.source)):
            level = len(heading[1])
            anchor = re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-")
            assert anchor not in found
            found[anchor] = []
            open_sections = [(above, cells) for above, cells in open_sections if above < level]
            open_sections.append((level, found[anchor]))
        for _, cells in open_sections:
            cells.append(cell)
    return found


def count_words(path):
    """The words of prose, without code, mathematics, tags or the targets of links."""
    text = "\n".join(sources(read(path).cells, "markdown"))
    text = re.sub(r"```.*?```|\$\$.*?\$\$|\$.*?\$|<.*?>|\]\(.*?\)", " ", text, flags=re.DOTALL)
    return sum(any(map(str.isalpha, word)) for word in text.split())


def count_figures(notebook):
    return sum("image/png" in output.get("data", ()) for output in rebuild.outputs(notebook))


@pytest.mark.nuts
@each_lesson
def test_a_notebook_runs_with_its_solutions(path):
    assert count_figures(rebuild.run(path)) == count_figures(read(path)) > 0


def test_a_wrong_solution_stops_the_run(tmp_path):
    cells = [
        nbformat.v4.new_markdown_cell("```python\nassert answer == 2, 'wrong answer'\n```"),
        nbformat.v4.new_code_cell("answer = 1"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "lesson.ipynb")
    with pytest.raises(CellExecutionError, match=r"AssertionError.*: wrong answer"):
        rebuild.run(tmp_path / "lesson.ipynb")


@each_lesson
def test_a_lesson_is_saved_small_with_clean_outputs(path):
    notebook = read(path)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 400_000
    for output in rebuild.outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"/(tmp|home|Users)/|site-packages| at 0x", text)


@each_lesson
def test_a_lesson_has_its_parts_in_order(path):
    parts = sections(path)
    code = sources(read(path).cells, "code")
    prose = re.sub(r"(?s)```.*?```", "", "\n".join(sources(read(path).cells, "markdown")))
    assert len(re.findall(r"^# ", prose, re.MULTILINE)) == 1
    assert "$$" in prose
    assert 800 <= count_words(path) <= 1500

    required = ["the-question", "the-posterior-in-arviz", "what-to-take-away", "exercises"]
    assert [anchor for anchor in parts if anchor in required] == required
    assert any("pm.Model(" in cell for cell in code)
    comparison = ["pm.find_MAP(", "bayesclf", "assert np.allclose(table"]
    assert any(all(piece in cell for piece in comparison) for cell in code)
    posterior = "\n".join(sources(parts["the-posterior-in-arviz"], "code"))
    for call in ["pm.sample(", "az.summary(", "az.plot_"]:
        assert call in posterior
    assert not re.search(r"\._[a-z]", "\n".join(code))


@each_lesson
def test_a_lesson_has_three_exercises_with_folded_solutions(path):
    exercises = [cells for anchor, cells in sections(path).items() if "exercise-" in anchor]
    assert len(exercises) == len(rebuild.solutions(read(path))) == 3
    folded = r"<details><summary>Solution</summary>\n\n.+```python\n.*assert .+```\n\n</details>"
    for cells in exercises:
        assert re.search(folded, cells[0].source, re.DOTALL)


def test_each_lesson_is_listed_and_leads_to_the_next():
    assert len(COURSE) == 8
    for path in COURSE:
        assert f"(../notebooks/{path.name})" in FRONT_PAGE
    for path, following in itertools.pairwise(COURSE):
        assert f"]({following.name})" in read(path).cells[-1].source


def test_the_front_page_has_every_topic():
    assert [int(number) for number, *_ in TOPICS] == list(range(1, 19))


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic[0])
def test_a_topic_leads_to_a_section_that_makes_its_calls(topic):
    _, notebook, anchor, calls = topic
    code = "\n".join(sources(sections(ROOT / notebook)[anchor], "code"))
    names = re.findall(r"`(?:clf)?([\w.]+)", calls)
    assert names
    for name in names:
        assert re.search(rf"{re.escape(name)}\b", code), name


def test_every_link_to_a_section_reaches_one():
    links = re.findall(r"\]\(\.\./(notebooks/[^)]*)#([^)]*)\)", FRONT_PAGE)
    assert len(links) >= len(TOPICS)
    for notebook, anchor in links:
        assert anchor in sections(ROOT / notebook)
