"""The course: what is stored reads cleanly, and every lesson and solution still runs."""

import importlib.util
import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(FOLDER.glob("*.ipynb"))
NOTEBOOKS = LESSONS + sorted(FOLDER.glob("solutions/*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.relative_to(FOLDER).as_posix())


@pytest.fixture(scope="module")
def build():
    pytest.importorskip("nbclient")
    spec = importlib.util.spec_from_file_location("build_notebooks", FOLDER / "build.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def cells(path):
    return json.loads(path.read_text(encoding="utf-8"))["cells"]


def tagged(path, tag):
    return ["".join(cell["source"]) for cell in cells(path) if tag in cell["metadata"].get("tags", ())]


def test_the_course_is_whole_and_small():
    assert [path.name[:2] for path in LESSONS] == [f"{number:02}" for number in range(1, 8)]
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 5_000_000
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\]\((\S+\.ipynb)\)", index)) == {path.relative_to(FOLDER).as_posix() for path in NOTEBOOKS}


@every_notebook
def test_stored_outputs_are_clean(build, path):
    notebook = build.nbformat.read(path, as_version=4)
    build.nbformat.validate(notebook)
    assert list(build.faults(notebook, is_solution=path not in LESSONS)) == []


@every_notebook
def test_links_lead_somewhere(path):
    prose = "\n".join("".join(cell["source"]) for cell in cells(path) if cell["cell_type"] == "markdown")
    links = re.findall(r"\]\((\S+\.ipynb)\)", prose)
    assert links
    assert [link for link in links if not (path.parent / link).exists()] == []


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_solutions_face_the_lessons_own_checks(lesson):
    solution, checks = FOLDER / "solutions" / lesson.name, tagged(lesson, "check")
    assert checks
    assert checks == tagged(solution, "check")
    assert all("pb.check_derivation(" in check or "pb.validate(" in check for check in checks)
    stubs, answers = tagged(lesson, "answer"), tagged(solution, "answer")
    assert len(stubs) == len(checks)
    assert [stub.splitlines()[:2] for stub in stubs] == [
        [answer.splitlines()[0], "    raise NotImplementedError"] for answer in answers
    ]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_lessons_keep_their_pictures(lesson):
    outputs = [output for cell in cells(lesson) for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2


@pytest.mark.parametrize(
    ("text", "stream", "fault"),
    [
        ("anything", "stderr", "reports"),
        ("RuntimeWarning: overflow", "stdout", "a warning"),
        ("Sampling ━━━━ 100%", "stdout", "a progress bar"),
        ("saved to /home/me/run.nc", "stdout", "a local path"),
        (r"saved to C:\run.nc", "stdout", "a local path"),
        ("<matplotlib.legend.Legend at 0x7f3a>", "stdout", "address"),
        ("Not right yet.", "stdout", "should say 'Solved.'"),
    ],
)
def test_debris_is_noticed(build, text, stream, fault):
    v4 = build.nbformat.v4
    outputs = [v4.new_output("stream", name=stream, text=text)]
    cell = v4.new_code_cell("", execution_count=1, outputs=outputs, metadata={"tags": ["check"]})
    assert fault in next(build.faults(v4.new_notebook(cells=[cell]), is_solution=True))


def test_a_cell_that_was_not_run_is_noticed(build):
    v4 = build.nbformat.v4
    assert "not run" in next(build.faults(v4.new_notebook(cells=[v4.new_code_cell("1")]), is_solution=False))


def test_notebooks_are_chosen_by_number_name_or_path(build, capsys):
    lesson, solution = LESSONS[2].resolve(), (FOLDER / "solutions" / LESSONS[2].name).resolve()
    assert build.select("3") == build.select("kernel") == [lesson, solution]
    assert build.select(str(lesson)) == [lesson]
    with pytest.raises(SystemExit, match="2"):
        build.main(["no_such_lesson"])
    assert "01_linear_model" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "1 / 0",
        "import warnings; warnings.warn('careful')",
        "import ipywidgets; ipywidgets.interact(lambda n=0: 1 / n);",
    ],
)
def test_a_faulty_notebook_is_left_as_it_was(build, tmp_path, source):
    v4, path = build.nbformat.v4, tmp_path / "faulty.ipynb"
    build.nbformat.write(v4.new_notebook(cells=[v4.new_code_cell(source)]), path)
    before = path.read_bytes()
    assert re.search("division by zero|careful", "".join(build.build(path, write=True)))
    assert path.read_bytes() == before


@pytest.mark.slow
@every_notebook
def test_executes(build, path):
    assert build.build(path, write=False) == []
