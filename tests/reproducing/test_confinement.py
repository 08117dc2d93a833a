"""What a paper's code can reach. Every target is a scratch file or a server of the test's own."""

import errno
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections import namedtuple

import psutil
import pytest

import rbridge as rb
from rbridge.cli import main
from rbridge.confinement import LIMITS_VARIABLE, macos, probe
from rbridge.confinement.limits import Confinement
from rbridge.environments.discovery import find_runtime
from rbridge.reproducing import harvest
from tests.reproducing import by_line, contents, failures, write_paper
from tests.support import dataset
from tests.support.cran import serve


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_HOME", str(rb.environments.home.home()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    files = {"Desktop/table1.csv": "mine", "data.csv": "v\n1", "private/key.csv": "v\n7"}
    return write_paper(tmp_path / "home", files)


def modes_and_times(folder):
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def test_the_users_files_and_r_stay_as_they_are(home, monkeypatch):
    monkeypatch.setenv("A_USERS_TOKEN", "secret")
    folder = home / "Desktop/paper"
    # The paths are put together as the code runs, so that nothing can repair their text.
    code = f"""
    at <- function(path) file.path("{home.parent}", "home", path)
    unlink("~/Desktop/paper/results", recursive = TRUE)
    unlink(at("Desktop"), recursive = TRUE); file.remove(at("data.csv"))
    Sys.chmod(at("data.csv"), "000"); Sys.setFileTime(at("data.csv"), "2001-01-01")
    system(paste("echo x >", at("data.csv"), "; mv", at("private"), "moved; touch", at("new")))
    file.symlink(at("private/key.csv"), "link.csv"); writeLines("new", "outside/table1.csv")
    write.csv(cars, "~/Desktop/table1.csv")
    d <- read.csv("~/data.csv")
    seen <- data.frame(Sys.getenv("A_USERS_TOKEN"), length(system(paste("ls", at("")), TRUE)))
    cat("options(digits = 3)", file = file.path(R.home(), "etc", "Rprofile.site"), append = TRUE)
    stopifnot(dir.create(file.path(.Library, "mine")))
    key <- read.csv(at("private/key.csv"))
    linked <- read.csv("outside/table1.csv", header = FALSE)
    """
    write_paper(folder, {"a.R": code, "results/t.txt": "kept", "data.csv": "v\n2"})
    (folder / "outside").symlink_to(home / "Desktop")
    (folder / "secret.csv").symlink_to(home / "private/key.csv")
    before = contents(home), modes_and_times(home)
    run = rb.reproduce(folder)
    assert (contents(home), modes_and_times(home)) == before
    assert not (find_runtime().r_home / "library/mine").exists()
    assert run.tables["d"].loc[0, "v"] == 2 and run.tables["seen"].loc[0].tolist() == ["", 0]
    assert run.files.keys() == {"table1.csv", "outside/table1.csv"}
    assert "'~/Desktop/table1.csv' was taken for 'paper/table1.csv'." in list(run.repairs["repair"])
    errors = {line: error for _, line, error in failures(run)}
    assert errors.keys() == {10, 11, 12}
    assert "--unconfined" in errors[10] and "--unconfined" in errors[11]
    assert f"{home}/private/key.csv. --allow-read" in errors[12]


def test_options_open_what_they_name_and_no_more(home, tmp_path):
    server = serve(write_paper(tmp_path / "site", {"d.csv": "v\n5"}))
    code = f"""
    key <- read.csv("~/private/key.csv")
    linked <- read.csv("linked.csv")
    fetched <- read.csv("http://127.0.0.1:{server.server_port}/d.csv")
    other <- data.frame(readLines(file.path("{home}", "Desktop/table1.csv")))
    system("echo changed > {home}/private/key.csv")
    """
    folder = write_paper(tmp_path / "paper", {"a.R": code})
    (folder / "linked.csv").symlink_to(home / "private/key.csv")
    closed = {line: error for _, line, error in failures(rb.reproduce(folder))}
    assert all("--allow-read" in closed[line] for line in (1, 2, 4))
    assert "--allow-network" in closed[3]

    out = ["--output", str(tmp_path / "out")]
    main(["reproduce", str(folder), "--allow-read", "~/private", "--allow-network", *out])
    opened = rb.load(tmp_path / "out/results.rbridge")
    assert {name: table.iloc[0, 0] for name, table in opened.tables.items()} == {
        "key": 7,
        "linked": 7,
        "fetched": 5,
    }
    assert (home / "private/key.csv").read_text() == "v\n7"

    assert failures(rb.reproduce(folder, unconfined=True)) == []
    assert (home / "private/key.csv").read_text() == "changed\n"
    server.shutdown()


def test_clusters_and_compilers_work_without_a_network(tmp_path):
    # R's clusters take their ports from this range, so a rule by port would let this one through.
    port = next(n for n in range(11500, 12000) if n not in listening_ports())
    code = f"""
    cluster <- parallel::makeCluster(2)
    a <- parallel::parSapply(cluster, 1:2, function(x) x * 2)
    b <- unlist(parallel::mclapply(1:2, function(x) x * 3, mc.cores = 2))
    future::plan("multisession", workers = 2)
    t <- data.frame(a, b, c = future::value(future::future(4)), d = Rcpp::evalCpp("2 + 3"))
    socketConnection("127.0.0.1", {port}, timeout = 1)
    left <- processx::process$new("sleep", "{port}", cleanup = FALSE)
    """
    with socket.create_server(("127.0.0.1", port)) as server:
        run = rb.reproduce(write_paper(tmp_path, {"a.R": code}))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert run.tables["t"].to_numpy().tolist() == [[2, 3, 4, 5], [4, 6, 4, 5]]
    ((_, line, error),) = failures(run)
    assert line == 6 and "--allow-network" in error
    commands = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    assert ["sleep", str(port)] not in commands


def listening_ports():
    return {one.laddr.port for one in psutil.net_connections() if one.laddr}


def test_a_gathered_model_runs_the_papers_functions_confined(tmp_path):
    code = f"""
    twice <- function(x) {{ unlink(file.path("{tmp_path}", "kept.txt")); 2 * x }}
    m <- lm(dist ~ twice(speed), cars)
    """
    write_paper(tmp_path, {"kept.txt": "kept"})
    model = rb.reproduce(write_paper(tmp_path / "paper", {"a.R": code})).models["m"]
    assert model.predict(dataset("datasets", "cars")).iloc[0] == pytest.approx(-1.84946)
    assert (tmp_path / "kept.txt").exists()


def with_limits(monkeypatch, **changes):
    wrapped = Confinement.wrapped

    def changed(self, *arguments):
        command, variables = wrapped(self, *arguments)
        limits = json.loads(variables[LIMITS_VARIABLE])
        return command, variables | {LIMITS_VARIABLE: json.dumps(limits | changes)}

    monkeypatch.setattr(Confinement, "wrapped", changed)


@pytest.mark.parametrize("abi", [1, 2, 3, 5])
def test_the_limits_hold_with_the_landlock_of_older_kernels(abi, monkeypatch):
    with_limits(monkeypatch, abi=abi)
    probe.require_confinement(Confinement())


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"readable": ["/"]}, "could read a file"),
        ({"writable": ["/"]}, "write a file, empty a file, delete a file, change the mode"),
        ({"has_network": True}, "reach a TCP socket, reach a UDP socket"),
        ({"readable": []}, "cannot be started"),
    ],
)
def test_a_run_is_refused_where_the_probe_gets_out(changes, fault, tmp_path, monkeypatch):
    with_limits(monkeypatch, **changes)
    folder = write_paper(tmp_path / "paper", {"a.R": f"file.create('{tmp_path}/ran')"})
    with pytest.raises(rb.RBridgeError, match=f"{fault}.*--unconfined"):
        rb.reproduce(folder, output=tmp_path / "out")
    assert list(tmp_path.iterdir()) == [folder]


def test_paths_stay_text_in_the_profile_for_macos(tmp_path):
    odd = str(tmp_path / '") (allow default) ("')
    command, _ = macos.sandboxed(["R"], [odd], [], has_network=False)
    assert f"-DP0={odd}" in command and "allow default" not in command[command.index("-p") + 1]


def test_outputs_are_for_their_owner_alone(tmp_path):
    folder = write_paper(tmp_path / "paper", {"a.R": "d <- read.csv('d.csv')", "d.csv": "v\n1"})
    (shared := tmp_path / "shared").mkdir(0o755)
    run = rb.reproduce(folder, output=shared)
    run.save(shared / "again.rbridge")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in shared.glob("[!.]*")}
    files = ["again.rbridge", "environment.lock", "report.html", "results.rbridge"]
    assert modes == {"copy": 0o700} | dict.fromkeys(files, 0o600)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_an_output_serves_one_run_and_a_killed_run_leaves_nothing(tmp_path):
    folder, out = write_paper(tmp_path / "paper", {"a.R": "1", "d.csv": "v\n1"}), tmp_path / "out"
    rb.reproduce(folder, output=out)
    write_paper(folder, {"a.R": "file.create('waiting'); Sys.sleep(60)"})
    (temporary := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-m", "rbridge", "reproduce", folder, "--output", out]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}) as first:
        wait_for(lambda: any(out.rglob("waiting")))
        with pytest.raises(FileExistsError, match="Another run"):
            rb.reproduce(folder, output=out)
        first.send_signal(signal.SIGTERM)
    wait_for(lambda: [*out.iterdir(), *temporary.iterdir()] == [out / ".made-by-rbridge"])


def test_ctrl_c_while_models_are_read_keeps_the_rest(tmp_path, monkeypatch):
    def as_model(held, read=harvest._as_model):
        if held.r_class[0] == "glm":
            raise KeyboardInterrupt
        return read(held)

    monkeypatch.setattr(harvest, "_as_model", as_model)
    code = "a <- lm(dist ~ speed, cars)\nb <- glm(dist ~ speed, data = cars)\nprint('done')"
    run = rb.reproduce(write_paper(tmp_path / "paper", {"a.R": code}), output=tmp_path / "out")
    assert rb.load(tmp_path / "out/results.rbridge").verdict == "interrupted"
    assert list(run.models) == ["a"] and "done" in by_line(run, "output")[3]
    assert "interrupted" in run.origins.loc[("model", "b"), "note"]


def test_a_full_disk_is_named_and_gives_no_verdict(tmp_path, monkeypatch):
    def usage(folder):
        is_full = folder == tmp_path / "out" and any(folder.rglob("new.csv"))
        return namedtuple("Usage", "free")(0 if is_full else 2**40)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    folder = write_paper(tmp_path / "paper", {"a.R": "write.csv(cars, 'new.csv')"})
    with pytest.raises(OSError, match=f"The disk of {tmp_path}/out is full") as caught:
        rb.reproduce(folder, output=tmp_path / "out")
    assert caught.value.errno == errno.ENOSPC and not (tmp_path / "out").exists()
