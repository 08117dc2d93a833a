"""The docs say what is true: their code runs, their links lead somewhere."""

import re
import subprocess
import sys
from collections import Counter

import pytest

from rbridge.runtime.process import scripts_folder
from tests.support import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.filterwarnings("ignore::rbridge.RWarning")
@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        at_its_line = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(at_its_line, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [name_of(page) for page in PAGES[1:] if name_of(page) not in readme] == []


def test_api_reference_is_current():
    generated = subprocess.check_output(
        [sys.executable, ROOT / "scripts/api_reference.py"], text=True
    )
    assert generated == (ROOT / "docs/api.md").read_text(), (
        "run scripts/api_reference.py > docs/api.md"
    )


def test_r_files_only_define_functions_and_none_twice():
    lines = [
        line for path in scripts_folder().rglob("*.R") for line in path.read_text().splitlines()
    ]
    top_level = [line for line in lines if re.match(r"[^\s#})]", line)]
    assert [line for line in top_level if not re.match(r"\S+ <- function\(", line)] == []
    names = Counter(line.split()[0] for line in top_level)
    assert [name for name, count in names.items() if count > 1] == []
