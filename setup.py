"""Builds the Python package with make. pyproject.toml has the rest."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

BUNDLE = Path("build/wheel-bundle")
EXTENSION = Path("build/_native.abi3.so")


def links_and_c_files(folder, names):
    """A wheel would hold a copy for each link."""
    return [name for name in names if Path(folder, name).is_symlink() or name in ("include", "pkgconfig")]


class BuildWithMake(build_ext):
    def run(self):
        make = ["make", f"PYTHON={sys.executable}", f"BUNDLE={BUNDLE}", "BUILD=build", "SANITIZE="]
        if not shutil.which("make") or subprocess.call([*make, "bundle", EXTENSION]) != 0:
            sys.exit("gengine did not build. It needs make, Python.h, and what `make deps` installs from its checkout.")
        target = Path(self.get_ext_fullpath("gengine._native"))
        for name in ("bin", "lib", "share"):
            shutil.rmtree(target.parent / name, ignore_errors=True)
        shutil.copytree(BUNDLE, target.parent, ignore=links_and_c_files, dirs_exist_ok=True)
        shutil.copy(EXTENSION, target)


setup(
    version=re.search(r'GE_VERSION "(.*)"', Path("engine/gengine.h").read_text())[1],
    ext_modules=[Extension("gengine._native", [], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithMake},
    options={"bdist_wheel": {"py_limited_api": "cp310"}, "build": {"build_base": "build/wheel"}},
)
