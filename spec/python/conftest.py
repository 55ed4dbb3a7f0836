"""Fixtures, and the line of totals that .ci/run adds up."""

import os
from pathlib import Path

import numpy as np
import pytest

import gengine

os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def demo():
    return gengine.Dataset("demo")


@pytest.fixture(scope="session")
def cora():
    folder = Path(os.environ.get("GENGINE_TEST_DATA", "/nonexistent")) / "cora"
    if not folder.is_dir():
        pytest.skip("GENGINE_TEST_DATA has no cora")
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


@pytest.fixture(scope="session")
def cora_folder(cora, tmp_path_factory):
    folder, split = tmp_path_factory.mktemp("data") / "cora", {name: cora[name] for name in ("train", "valid", "test")}
    gengine.Dataset(edge_index=cora["edge_index"], node={"x": cora["x"], "y": cora["y"]}, split=split).save(folder)
    return folder


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    passed, failed, errors, skipped = (len(reporter.stats.get(k, [])) for k in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
