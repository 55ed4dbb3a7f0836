"""Hands Quiver's objects to two spawned processes, each of which says ok. Usage: spawned.py MODE [CACHE_POLICY]"""

import sys

import torch
from support import multigraph

from gengine import quiver

ROWS = torch.arange(240.0).view(60, 4)
MODE, POLICY = sys.argv[1], sys.argv[-1] if sys.argv[2:] else "device_replicate"
if MODE != "CPU":
    import rig


def work(rank, rows, sampler, feature):
    if MODE != "CPU":
        rig.current = rank
    n_id, _, (adj,) = sampler.sample(torch.arange(60))
    assert len(adj.edge_index[0]) == 400 and torch.equal(feature[n_id], rows[n_id]) and torch.equal(rows, ROWS)
    assert sorted(feature.csr_topo.feature_order.tolist()) == list(range(60))
    if MODE == "CPU":
        assert feature.stats()["host"]["hits"] == 10
    else:
        counts, peers = feature.stats()["gpu"], 10 * (POLICY == "p2p_clique_replicate")
        assert (counts["local_hits"], counts["peer_hits"]) == (10, peers), counts
        assert rig.devices == {rank} and rig.count("violations") == 0
    sys.stdout.write("ok\n")


if __name__ == "__main__":
    topo = quiver.CSRTopo(torch.from_numpy(multigraph(0)), node_count=60)
    feature = quiver.Feature(rank=0, device_list=[0, 1], device_cache_size=160, cache_policy=POLICY, csr_topo=topo)
    feature.from_cpu_tensor(ROWS)
    sampler = quiver.pyg.GraphSageSampler(topo, [-1], 0, mode=MODE)
    torch.multiprocessing.spawn(work, (ROWS, sampler, feature), nprocs=2)
