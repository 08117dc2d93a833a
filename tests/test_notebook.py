"""The example notebook, in a real kernel."""

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

from tests.support import ROOT


def shown(cell, kind):
    return [output.data[kind] for output in cell.outputs if kind in output.get("data", {})]


def test_summaries_plots_and_progress_bars_show(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    client = NotebookClient(
        notebook,
        resources={"metadata": {"path": tmp_path}},
        config=Config({"KernelManager": {"transport": "ipc", "ip": str(tmp_path / "k")}}),
    )
    client.execute()
    summary, plot, long_job, script = (c for c in notebook.cells if c.cell_type == "code")
    assert "s(age)" in shown(summary, "text/html")[-1]
    assert len(shown(plot, "image/png")) == 1
    assert shown(long_job, "application/vnd.jupyter.widget-view+json")
    assert len(shown(script, "image/png")) == 1
    streams = [o for cell in notebook.cells for o in cell.get("outputs", []) if "name" in o]
    assert "k-index" in "".join(output.text for output in streams if output.name == "stdout")
    assert [output.text for output in streams if output.name == "stderr"] == []
