"""The plugin, through the sample project and real pytest runs."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.fixture
def project(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", ".pytest_cache")
    return shutil.copytree(ROOT / "examples/port_project", tmp_path / "project", ignore=ignore)


@pytest.fixture
def without_r(tmp_path):
    home = tmp_path / "empty"
    home.mkdir()
    yield {"RBRIDGE_HOME": str(home), "RBRIDGE_OFFLINE": "1", "RBRIDGE_PYTHON": ""}
    assert not any(home.iterdir())


def run_pytest(project, *options, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--strict-markers", "-p", "no:hypothesispytest", *options],
        cwd=project,
        env=os.environ | {"PYTEST_ADDOPTS": "", "COLUMNS": "100"} | variables,
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout + done.stderr


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_sample_project_passes_without_r(project, without_r):
    status, output = run_pytest(project, **without_r)
    assert status == 0 and "4 passed" in output, output


def test_one_coefficient_off_by_a_percent_fails_readably(project, without_r):
    wrong = '    estimates["Sex[T.M]"] *= 1.01\n    return PoissonFit('
    edit(project / "poisson_port.py", "    return PoissonFit(", wrong)
    status, output = run_pytest(project, "-k", "estimates", **without_r)
    assert status == 1
    assert "1 of 7 values outside tolerance 'numerical'" in output
    # summary(glm(Days ~ Eth + Sex + Age + Lrn, poisson, MASS::quine)) has SexM 0.16160.
    assert any("SexM" in line and "0.16159" in line for line in output.splitlines())


def test_changed_call_fails_until_it_is_recorded(project, without_r):
    edit(project / "test_poisson_port.py", "Eth + Sex", "Sex + Eth")
    status, output = run_pytest(project, "-x", **without_r)
    assert status == 1 and "is now Days ~ Sex + Eth + Age + Lrn" in output, output
    assert "rbridge/runtime" not in output
    status, output = run_pytest(project, "--rbridge-record")
    assert status == 0 and "recorded 3 calls" in output and "did not use 2 more" in output, output
    assert run_pytest(project, **without_r)[0] == 0


def test_committed_recordings_are_what_r_gives(project):
    status, output = run_pytest(project, "--rbridge-verify")
    assert status == 0 and "checked 3 calls" in output, output


def test_marker_names_the_folder_and_ends_with_its_test(project, without_r):
    (project / "recordings").rename(project / "elsewhere")
    (project / "test_scope.py").write_text(
        "import pytest\n"
        "import rbridge as rb\n"
        "@pytest.mark.rbridge('elsewhere')\n"
        "def test_marked():\n"
        "    assert len(rb.datasets.load('MASS', 'quine')) == 146\n"
        "def test_unmarked():\n"
        "    with pytest.raises(rb.RNotFoundError):\n"
        "        rb.datasets.load('MASS', 'quine')\n"
    )
    status, output = run_pytest(project, "test_scope.py", **without_r)
    assert status == 0 and "2 passed" in output, output


def test_plugin_loads_nothing_heavy_in_other_projects(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_other():\n"
        "    assert 'rbridge.validation.plugin' in sys.modules\n"
        "    assert not {'numpy', 'pandas', 'pyarrow', 'pydantic', 'rattler'} & set(sys.modules)\n"
    )
    status, output = run_pytest(tmp_path)
    assert status == 0, output


def test_plugin_asks_for_nothing_that_old_pytest_lacks(tmp_path):
    # All that it may use of pytest 6.2 as it loads, with the hook options of pluggy 0.13.
    (tmp_path / "pytest.py").write_text(
        "def hookimpl(hookwrapper=False, optionalhook=False, tryfirst=False, trylast=False):\n"
        "    return lambda function: function\n"
    )
    program = (
        "from unittest.mock import Mock\n"
        "from rbridge.validation import plugin\n"
        "config = Mock(['addinivalue_line', 'getoption', 'pluginmanager'])\n"
        "config.getoption.return_value = False\n"
        "plugin.pytest_configure(config)\n"
        "hooks = config.pluginmanager.register.call_args.args[0]\n"
        "item = Mock(['get_closest_marker'], get_closest_marker=lambda name: None)\n"
        "hooks.pytest_runtest_setup(item)\n"
        "list(hooks.pytest_runtest_teardown())\n"
        "hooks.pytest_terminal_summary(None)\n"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_another_projects_odd_failure_is_reported_as_usual(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "def test_other():\n    raise type('Odd', (Exception,), {'__module__': None})()\n"
    )
    status, output = run_pytest(tmp_path, "-W", "error")
    assert status == 1 and "1 failed" in output, output
