"""The manual's examples print what it shows, and the benchmark runs."""

import json
import re
import runpy

import driver
import pytest


def test_the_page_on_python_is_true(capsys, monkeypatch):
    """A `text` block has the lines that the code before it prints. One with `...` may go on."""
    monkeypatch.chdir(driver.ROOT)
    monkeypatch.setenv("KFUSE_EAGER", "1")
    page = (driver.ROOT / "docs/python.md").read_text()
    blocks, names = re.findall(r"^```(python|text)\n(.*?)^```", page, re.MULTILINE | re.DOTALL), {}
    assert len(blocks) >= 6
    for language, text in blocks:
        if language == "python":
            exec(text, names)
        else:
            pattern = re.escape(text).replace(re.escape("..."), ".*")
            printed = capsys.readouterr().out
            assert re.fullmatch(pattern, printed), printed


def test_the_benchmark_runs(tmp_path, monkeypatch, capsys):
    arguments = ["heat", "--sides", "96", "--seconds", "0", "--json", str(tmp_path / "times")]
    monkeypatch.setattr("sys.argv", ["rivals.py", *arguments])
    with pytest.raises(SystemExit):
        runpy.run_path(str(driver.ROOT / "bench/python/rivals.py"), run_name="__main__")
    [row] = json.loads((tmp_path / "times").read_text())
    assert all(row[who] > 0 for who in ("CuPy", "CUDA Graph", "kfuse", "kfuse, replay"))
    assert "| heat | 96 |" in capsys.readouterr().out
