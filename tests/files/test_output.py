import csv
import os

import pytest

from analytic import InputError
from pp_bayeslin.files.output import check_writable, write_atomically, write_csv


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    path = tmp_path / "out.txt"
    write_atomically(path, "old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_and_a_mode_survive(tmp_path):
    (path := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize(
    ("name", "cause"), [("", "is a folder"), ("no/out.csv", "does not exist"), ("a" * 300, "cannot")]
)
def test_an_unwritable_path(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name)


def test_text_stays_text_and_numbers_stay_whole(tmp_path):
    write_csv(tmp_path / "out.csv", ["=a", "b"], [["=1+1", -0.1 - 0.2], ["é", 1]])
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows == [["'=a", "b"], ["'=1+1", "-0.30000000000000004"], ["é", "1"]]
