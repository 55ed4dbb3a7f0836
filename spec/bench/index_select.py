"""PyTorch's bytes a second for one batch's rows. Usage: index_select.py INT32_FILE ROWS WIDTH"""

import statistics
import sys
import time
from pathlib import Path

import torch

REPEATS = 20


def rate(move, size):
    runs = []
    for _ in range(4):
        start = time.perf_counter()
        for _ in range(REPEATS):
            move()
        torch.cuda.synchronize()
        runs.append(time.perf_counter() - start)
    return REPEATS * size / statistics.median(runs[1:])


def main(path, rows, width):
    if not torch.cuda.is_available():
        sys.exit("it finds no GPU")
    ids = torch.frombuffer(bytearray(Path(path).read_bytes()), dtype=torch.int32).long()
    table = torch.rand(int(rows), int(width))
    staged = torch.empty(len(ids), int(width), pin_memory=True)
    gpu_table, gpu_ids, out = table.cuda(), ids.cuda(), staged.cuda()
    size = staged.numel() * staged.element_size()
    print("resident", rate(lambda: torch.index_select(gpu_table, 0, gpu_ids, out=out), size))
    print("staged", rate(lambda: out.copy_(torch.index_select(table, 0, ids, out=staged)), size))


main(*sys.argv[1:])
