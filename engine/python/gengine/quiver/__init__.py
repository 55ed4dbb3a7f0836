"""Quiver's names, for `from gengine import quiver`. docs/moving.md lists the differences."""

from . import pyg
from ._feature import Feature
from ._topology import CSRTopo, init_p2p, p2pCliqueTopo

__all__ = ["CSRTopo", "Feature", "init_p2p", "p2pCliqueTopo", "pyg"]
