import base64
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import analytic as an
from pp_bayeslin.reports import verdict, write_report
from pp_bayeslin.testing import wrong_draws
from pp_bayeslin.validation import CAUSES, validate
from tests.browser import open_page

NAMES = ["<b>x</b>", "$a$", "{{ 7*7 }} & 年齢"]
TITLE = "</title><script>document.body.remove()</script>"
EXACT = an.Normal([1, 2, 3], cov=0.8 + 0.2 * np.eye(3), names=NAMES)


def pictures(path):
    """The texts in each picture."""
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', path.read_text(encoding="utf-8"))
    return [[e.text for e in ElementTree.fromstring(base64.b64decode(svg)).findall(".//{*}text")] for svg in found]


@pytest.fixture(scope="module")
def failed():
    return validate(wrong_draws("mean_field", EXACT, seed=1), EXACT)


@pytest.fixture(scope="module")
def report(failed, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with matplotlib.rc_context({"text.usetex": True, "text.color": "white"}):  # a user's settings must not matter
        write_report(failed, path, title=TITLE)
    return path


def test_the_verdict_comes_first_and_text_stays_text(report):
    html = report.read_text(encoding="utf-8")
    assert html.index(">FAIL<") < html.index(CAUSES["mean_field"]) < html.index("<img") < html.index("<table")
    assert "<script" not in html
    assert "<b>" not in html
    marginals, pairs, errors, *_ = pictures(report)
    assert all(set(NAMES) <= set(texts) for texts in (marginals, pairs, errors))
    assert [path.name for path in report.parent.iterdir()] == ["report.html"]


@pytest.mark.slow
def test_in_a_browser(report):
    with open_page(report) as page:
        assert page.locator("h1").all_inner_texts() == [TITLE]
        assert page.locator("#verdict").all_inner_texts() == ["FAIL"]
        assert page.locator("#cause code").all_inner_texts() == ["mean_field"]
        assert page.locator("tbody th").all_inner_texts() == NAMES
        assert page.locator("tbody td:nth-child(2)").all_inner_texts() == ["1.000", "2.000", "3.000"]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
        page.set_viewport_size({"width": 375, "height": 667})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.evaluate("document.querySelector('#cause').getBoundingClientRect().bottom < innerHeight")


@pytest.mark.slow
def test_two_hundred_weights_show_the_worst_first(tmp_path):
    exact = an.Normal(np.arange(200), sd=1)
    draws = exact.sample((4, 500), seed=1)
    draws[..., 77] += 0.3
    write_report(validate(draws, exact), path := tmp_path / "report.html")
    assert path.stat().st_size < 1.5e6
    assert "w[77]" in pictures(path)[0]
    with open_page(path) as page:
        assert page.locator("main > .scroll tbody th").all_inner_texts()[0] == "w[77]"
        assert page.evaluate("document.querySelectorAll('details:not([open]) tbody tr').length") == 200


ONE = an.Normal([5.0], sd=1e-9, names=["bell\a"])
LINE = an.LinearModel(prior=an.Normal(0, sd=1), noise_sd=1).fit([1.0], [2.0]).predict_f([0, 1, 2])


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(
    ("exact", "draws", "count"),
    [
        (ONE, ONE.sample((4, 1000), seed=1), 4),
        (an.Normal([5.0], sd=0), np.full((4, 100, 1), 5.0), 0),
        slow(ONE, np.full((4, 100, 1), np.nan), 4),
        slow(ONE, np.full((4, 100, 1), 5.0), 4),
        slow(ONE, ONE.sample((1, 1), seed=1), 3),
        slow(LINE, LINE.sample((1, 20), seed=1), 6),
        slow(LINE, 1e200 * LINE.sample((2, 50), seed=1), 6),
    ],
    ids=["one weight", "fixed", "nan", "stuck", "one draw", "singular", "huge"],
)
def test_odd_runs_have_a_report_too(tmp_path, exact, draws, count):
    result = validate(draws, exact)
    write_report(result, path := tmp_path / "report.html")
    assert f">{result.verdict.upper()}<" in path.read_text(encoding="utf-8")
    assert len(pictures(path)) == count


def test_a_failure_leaves_the_old_page(failed, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(verdict, "picture", interrupted)
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_report(failed, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(an.InputError, match="does not exist"):
        write_report(failed, tmp_path / "absent" / "report.html")
    with pytest.raises(an.InputError, match="what validate"):
        write_report(EXACT, path)
