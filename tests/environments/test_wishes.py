"""Reading what is asked for. None of it needs R or a channel."""

import json
from datetime import date, datetime

import pytest

import rbridge as rb
from rbridge.cli import main
from rbridge.environments.project_files import read_project_file
from rbridge.environments.repositories.cran import Cran
from rbridge.environments.versions import nearest_first
from tests.support import ROOT, rscript

SESSION = """R version 4.1.2 (2021-11-01)
Platform: x86_64-w64-mingw32/x64 (64-bit)
Running under: Windows 10 x64 (build 19042)

locale:
[1] LC_COLLATE=English_United States.1252  LC_CTYPE=de_DE.1252

attached base packages:
[1] stats     graphics  base

other attached packages:
[1] glmnet_4.1-4      data.table_1.14.2

loaded via a namespace (and not attached):
 [1] compiler_4.1.2 R6_2.5.1
 [3] gbm_2.1.8.1

Results are in table_2.1 of version_3.0.
"""
TABLE = """ version  R version 4.1.2 (2021-11-01 ucrt)
 date     2022-10-31
 pandoc   2.19.2 @ C:/Program Files/RStudio/bin (via rmarkdown)

 package    * version date (UTC) lib source
 data.table * 1.14.2  2021-09-27 [1] CRAN (R 4.1.2)
 gbm          2.1.8.1 2022-08-11 [2] CRAN (R 4.1.2)
 glmnet     * 4.1-4   2022-04-15 [1] RSPM
 R6           2.5.1   2021-08-19 [1] CRAN (R 4.1.0)
"""
STATED = rb.Environment(
    r="4.1.2", packages=["glmnet==4.1-4", "data.table==1.14.2", "R6==2.5.1", "gbm==2.1.8.1"]
)
HOSTILE = ["../../x", "a; rm -rf .", "$(touch x)", "a'); system('x", "-x", "a\n", "", "é", 5, None]


def read(tmp_path, content):
    (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return rb.Environment.from_file(tmp_path / "file")


def renv(**record):
    record = {"Package": "glmnet", "Version": "4.1-4", "Source": "Repository"} | record
    return json.dumps({"R": {"Version": "4.1.2"}, "Packages": {"glmnet": record}})


@pytest.mark.parametrize(
    "content",
    [
        SESSION,
        SESSION * 2,
        "".join(f"    ## {line}\n" for line in TABLE.splitlines()),
        "\ufeff" + SESSION.replace("\n", "\r\n"),
        ("Café\n" + SESSION).encode("cp1252"),
        "".join(f"    ## {line}\n" for line in SESSION.splitlines()),
        "".join(f"#> {line}\n" for line in SESSION.splitlines()),
        SESSION.replace("_", "\\_").replace("[", "\\[").replace("]", "\\]"),
        SESSION.replace("      data", "\ndata"),
        SESSION.replace(" ", "\xa0"),
        SESSION.replace(" ", "&nbsp;"),
        SESSION.replace(" [3]", "Supplement, page 7\n [3]"),
        json.dumps({"output": SESSION}),
        "We began with R version 3.6.0.\n" + SESSION,
    ],
)
def test_session_info_is_found_in_any_text(tmp_path, content):
    assert read(tmp_path, content) == STATED


@pytest.mark.parametrize("form", ["print(sessionInfo())", "toLatex(sessionInfo())"])
def test_what_r_itself_prints_is_read(tmp_path, form):
    listed = "for (p in loadedNamespaces()) cat(p, '=', getNamespaceVersion(p), '\\n')"
    text = rscript("-e", f"library(mgcv); {form}; {listed}")
    loaded = {line.split()[0]: line.split()[2] for line in text.splitlines() if " = " in line}
    wish = read_project_file(text, tmp_path)
    assert wish.r == loaded["base"]
    assert {p.name: p.version for p in wish.packages} == {
        name: version for name, version in loaded.items() if version != wish.r
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("R version 4.1.2 was used.", "holds no renv.lock"),
        (SESSION + SESSION.replace("version 4.1.2", "version 4.2.0"), "R 4.1.2 and 4.2.0"),
        (SESSION + SESSION.replace("4.1-4", "4.1-8"), "glmnet==4.1-4 and glmnet==4.1-8"),
        (renv()[:-20], "cannot be used"),
        ('{"Packages": {}}', "not a whole lock"),
        ('{"format": "rbridge environment", "format_version": 2}', "version 2.*Upgrade rbridge"),
    ],
)
def test_a_file_that_does_not_say_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_renv_and_packrat_locks(tmp_path):
    assert "glmnet==4.1-10" in repr(rb.Environment.from_file(ROOT / "renv.lock"))
    packrat = (
        "PackratFormat: 1.4\r\nRVersion: 3.6.1\r\nRepos: CRAN=x\r\n\r\n"
        "Package: mgcv\r\nSource: CRAN\r\nVersion: 1.8-28\r\nRequires: Matrix,\r\n    nlme\r\n\r\n"
        "Package: mine\r\nSource: github\r\nVersion: 0.1\r\nGithubRepo: ours\r\n"
        "GithubUsername: we\r\nGithubSha1: 3f2a1bc\r\n"
    )
    wish = read_project_file(packrat, tmp_path)
    assert (wish.r, list(map(str, wish.packages))) == ("3.6.1", ["mgcv==1.8-28", "mine==0.1"])
    remote = {"RemoteUsername": "we", "RemoteRepo": "ours", "RemoteSha": "3f2a1bc"}
    text = renv(Source="GitHub", RemoteHost="api.github.com", RemoteRef="main", **remote)
    origin = read_project_file(text, tmp_path).packages[0].origin
    assert origin == wish.packages[1].origin
    assert (origin.address, origin.revision) == ("https://github.com/we/ours.git", "3f2a1bc")


@pytest.mark.parametrize("text", HOSTILE)
def test_names_and_versions_in_a_lock_are_only_data(tmp_path, text):
    r = {"name": "R", "version": "4.1.3", "source": "conda-forge"}
    own = {"format": "rbridge environment", "format_version": 1, "platform": "x", "conda": []}
    built = {"name": "a", "version": "1.0", "source": "CRAN", "sha256": "0" * 64}
    contents = [
        renv(Package=text),
        renv(Version=text or ""),
        renv().replace('"4.1.2"', json.dumps(f"{text}!")),
    ]
    contents += [
        json.dumps(own | {"packages": [r, built | {key: text}]})
        for key in built.keys() - {"source"}
    ]
    contents += [renv(Source="git", RemoteUrl="x", RemoteSha=f"-{text}")]
    for content in contents:
        with pytest.raises(ValueError, match="cannot be used|not a whole lock"):
            read(tmp_path, content)


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"r": 4.1}, "text such as '4.1'"),
        ({"as_of": "June 2019"}, "a day such as"),
        ({"as_of": "2999-01-01"}, "future"),
        ({"packages": ["glmnet<4"]}, "names no package"),
        ({"packages": ["git+https://example.org/a.git"]}, "needs its commit"),
        ({"packages": ["./absent"]}, "neither a source archive nor a folder"),
        ({"packages": ["a==1.0", "A==2.0"]}, "Give one"),
    ],
)
def test_a_wish_is_checked_at_once(wish, message):
    with pytest.raises(ValueError, match=message):
        rb.Environment(**wish)


def test_spellings_of_one_wish_are_equal():
    first = rb.Environment(as_of="2020-03-01", packages="glmnet==4.1-4")
    assert first == rb.Environment(as_of=datetime(2020, 3, 1, 9), packages=[" r-glmnet = 4.1_4"])
    assert first != rb.Environment(as_of="2020-03-02", packages="glmnet==4.1-4")
    with pytest.raises(TypeError, match="from_file"), rb.options(environment="renv.lock"):
        pass


def test_the_nearest_version_stays_in_its_series():
    assert nearest_first("3.5.3", ["3.5.1", "3.6.1", "4.0.0"]) == ["3.5.1", "3.6.1"]
    assert nearest_first("3.6.0", ["3.5.1", "3.6.1", "3.6.3"]) == ["3.6.1", "3.5.1"]
    assert nearest_first("1.9", ["1.2", "1.10"]) == ["1.10", "1.2"]


def test_dates_are_read_from_the_tables_that_r_writes(cran, monkeypatch):
    monkeypatch.setenv("RBRIDGE_CRAN", cran.as_uri())
    assert Cran().dates("toyf", date.today()) == {"0.9": date(2018, 5, 1), "1.10": date(2024, 5, 1)}
    assert list(Cran().versions("toyc")) == ["3.0", "2.0", "1.2", "1.0-1"]


@pytest.mark.parametrize(
    "words",
    [
        "env create",
        "env create a --from b",
        "env create a --file b",
        "env create a --platform linux-64",
        "env remove",
        "install --remove a --add b",
    ],
)
def test_options_that_would_be_ignored_are_refused(words):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
