import io
import os
import socket
import subprocess
import sys
import threading
import time

import dask
import pytest
from threadpoolctl import threadpool_info

from asmlip import parallel
from asmlip.errors import InputError
from asmlip.parallel import parallel_map


def test_a_handful_of_items_starts_no_workers():
    assert list(parallel_map(lambda _: os.getpid(), range(5), jobs=2)) == [os.getpid()] * 5


def test_results_stream():
    started = []
    results = parallel_map(started.append, range(5))
    next(results)
    assert started == [0]


def test_workers_keep_the_order_the_folder_and_one_thread(monkeypatch, tmp_path):
    monkeypatch.setattr(parallel, "_SECONDS_ALONE", -1)

    def work(item):
        import numpy  # noqa: F401

        threads = {pool["num_threads"] for pool in threadpool_info()}
        return item, os.getpid(), os.getcwd(), threads  # noqa: PTH109

    list(parallel_map(work, range(4), jobs=2))
    monkeypatch.chdir(tmp_path)
    items, processes, folders, threads = zip(*parallel_map(work, range(20), jobs=2), strict=True)
    assert items == tuple(range(20))
    assert processes[0] == os.getpid() and os.getpid() not in processes[2:]
    assert set(folders) == {str(tmp_path.resolve())}
    assert set.union(*threads) == {1}
    assert set(parallel_map(lambda _: os.getpid(), range(9), jobs=1)) == {os.getpid()}
    lock = threading.Lock()
    with pytest.raises(InputError, match="pass jobs=1"):
        list(parallel_map(lambda _: lock.locked(), range(4), jobs=2))


def test_only_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    list(parallel_map(abs, range(3), label="[Busy]"))
    assert capsys.readouterr() == ("", "")

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    for result in parallel_map(abs, range(3), label="[Busy]"):
        print(result)
    assert "[Busy]" in terminal.getvalue()
    assert capsys.readouterr().out == "0\n1\n2\n"


def test_only_the_run_that_compiles_says_so_and_only_once(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "import numba\n"
        "def double(x): return 2 * x\n"
        "double.__module__ = 'hmm'\n"
        "double = numba.njit(cache=True)(double)\n"
    )
    code = "import kernels, asmlip.parallel as p; print(*p.parallel_map(kernels.double, [1, .5]))"
    first, second = (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "2 1.0\n"
    assert first.stderr.count("Compiling") == 1
    assert second.stderr == ""


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            list(parallel_map(abs, [1], scheduler=address))


def test_without_dask_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '\.\[dask\]'"):
        list(parallel_map(abs, [1], scheduler="unused"))


def test_a_scheduler_that_is_lost_is_named():
    from distributed import LocalCluster

    here = "127.0.0.1"
    options = {"host": here, "dashboard_address": f"{here}:0", "protocol": "tcp"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
    ):
        results = parallel_map(time.sleep, [0.1] * 100, scheduler=cluster.scheduler_address)
        next(results)
        cluster.close()
        with pytest.raises(InputError, match=r"The Dask scheduler at tcp://127.* was lost"):
            list(results)
