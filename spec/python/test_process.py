"""Threads, signals, forks and the end of the interpreter. Each case has a process of its own, which must end."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import contents, python

import gengine

# It holds the first batch back until the file `go` exists, and makes the file `waiting` to say so.
GATE = """
return function(cache)
  local function wait()
    io.open(cache.options.folder .. "/waiting", "w"):close()
    while not io.open(cache.options.folder .. "/go") do end
  end
  return { batch_begin = wait, evict = function() end }
end
"""
GATED = """
import gengine, os, pathlib, signal, sys, threading, time
folder = pathlib.Path(sys.argv[1])
tier = {"size": "10%", "policy": folder / "gate.lua", "options": {"folder": folder}, "timeout": 500}
loader = gengine.Loader(cache={"host": tier}, prefetch={"depth": 0})

def once_waiting(action):
    def watch():
        while not (folder / "waiting").exists():
            time.sleep(0.01)
        action()
    threading.Thread(target=watch).start()

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
"""


@pytest.fixture
def gated(tmp_path):
    (tmp_path / "gate.lua").write_text(GATE)
    return lambda *lines: python(GATED + "\n".join(lines), tmp_path)


def test_other_threads_run_while_a_loader_waits(gated):
    assert gated("once_waiting((folder / 'go').touch)", "print(len(list(loader)) == len(loader))") == "True\n"


def test_ctrl_c_ends_a_wait_and_the_next_epoch_is_whole(gated):
    output = gated(
        "once_waiting(interrupt)",
        "try: list(loader)",
        "except KeyboardInterrupt: print('interrupted')",
        "(folder / 'go').touch()",
        "print(len(list(loader)) == len(loader))",
    )
    assert output == "interrupted\nTrue\n"


def test_a_script_with_its_own_handler_keeps_its_epoch(gated):
    output = gated(
        "signal.signal(signal.SIGINT, lambda *_: print('handled'))",
        "once_waiting(lambda: (interrupt(), (folder / 'go').touch()))",
        "print(len(list(loader)) == len(loader))",
    )
    assert output == "handled\nTrue\n"


def test_the_interpreter_exits_while_a_daemon_thread_waits_for_a_batch(gated):
    output = gated(
        "spare = gengine.Loader()",
        "threading.Thread(target=lambda: list(loader), daemon=True).start()",
        "once_waiting(lambda: print('leaving'))",
    )
    assert output == "leaving\n"


def test_the_interpreter_exits_in_the_middle_of_an_epoch():
    code = """
        import gengine, numpy
        data = gengine.Dataset(src=[0], dst=[1], node={"x": numpy.ones((2, 9))})
        batches = iter(gengine.Loader(data, seeds=[1] * 9999, cache={"host": {"size": "50%", "policy": "lru"}}))
        rows = numpy.asarray(next(batches).node["x"])
        print(rows.sum())
    """
    assert python(code) == "585.0\n"


def test_a_forked_child_is_refused_its_parents_loader_and_can_make_its_own():
    code = """
        import gengine, numpy, os
        data = gengine.Dataset("demo")
        loader = gengine.Loader(data, cache={"host": {"size": "10%", "policy": "lru"}})
        batches = iter(loader)
        batch = next(batches)
        rows = numpy.asarray(batch.node["x"])
        if os.fork() == 0:
            for use in (lambda: next(batches), lambda: iter(loader), loader.stats, lambda: batch.node["y"]):
                try:
                    use()
                except ValueError as problem:
                    print("does not survive a fork" in str(problem))
            print(numpy.array_equal(next(iter(gengine.Loader(data))).node["x"], rows))
        else:
            print(os.wait()[1], 1 + len(list(batches)) == len(loader))
    """
    assert python(code).split() == ["True"] * 5 + ["0", "True"]


def test_a_fork_during_another_threads_call_leaves_the_child_a_working_engine(gated):
    output = gated(
        "def fork():",
        "    if os.fork() == 0:",
        "        print(len(list(gengine.Loader(seeds=[1, 2], batch_size=1))), flush=True)",
        "        os._exit(0)",
        "    print(os.wait()[1])",
        "    (folder / 'go').touch()",
        "once_waiting(fork)",
        "list(loader)",
    )
    assert output == "2\n0\n"


def test_threads_with_a_loader_each_get_the_same_batches(demo):
    def epoch(_):
        return [contents(batch) for batch in gengine.Loader(demo, seeds=range(300), batch_size=10)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(epoch, range(8))) == [epoch(0)] * 8


def test_dropping_a_loader_ends_its_threads():
    code = """
        import gengine, os, time
        def threads(): return set(os.listdir("/proc/self/task"))
        data = gengine.Dataset("demo")
        list(gengine.Loader(data))
        before, loader = threads(), gengine.Loader(data, threads=3)
        batch, started = next(iter(loader)), threads() - before
        del loader
        while threads() & started:
            time.sleep(0.01)
        print(len(started) >= 3, len(batch.seeds))
    """
    assert python(code) == "True 64\n"
