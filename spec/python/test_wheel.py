"""The wheel, as a user gets it."""

import os
import re
import sys
import zipfile

from support import ROOT, run

LOOP = """
import gengine, re
loader = gengine.Loader(cache={"host": {"size": "10%", "policy": "lru"}})
assert sum(len(batch.node["x"]) for batch in loader) == loader.stats()["nodes"] > 0
print(*re.findall(r"/.*/lib(?:gengine|luajit|ge-).*", open("/proc/self/maps").read()), sep="\\n")
"""


def test_the_wheel_trains_the_demo_in_a_fresh_environment_with_its_own_libraries(tmp_path):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MAKE", "LD_"))}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT, env=clean)
    (wheel,) = tmp_path.glob("gengine-*-cp310-abi3-*.whl")
    assert {"gengine/py.typed", "gengine/quiver/pyg.py"} <= set(zipfile.ZipFile(wheel).namelist())
    home = tmp_path / "a fresh environment"
    run(sys.executable, "-m", "venv", "--without-pip", home, env=clean)
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-index", wheel, env=clean)

    there = {"cwd": tmp_path, "env": clean}
    run(home / "bin/gengine", "new", "study", **there)
    trained = run(home / "bin/gengine", "run", "study/train.lua", "train.epochs=2", **there)
    assert float(re.findall(r"([\d.]+)%", trained)[-1]) > 70, trained
    mapped = run(home / "bin/python", "-c", LOOP, **there).splitlines()
    assert len(mapped) > 3 and all(path.startswith(str(home)) for path in mapped)
    (package,) = home.glob("lib/python*/site-packages/gengine")
    needed = run(
        "ldd", package / "_native.abi3.so", package / "bin/gengine", *package.glob("lib/libopenblas*"), **there
    )
    outside = set(re.findall(rf"(\S+)\.so\S* => (?!{re.escape(str(home))})", needed))
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s"}
