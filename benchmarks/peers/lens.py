"""Runs in the peers' environment: ids in, and `run_with_cache`'s seconds and bytes out."""

import json
import sys
import time

import torch
from transformer_lens.model_bridge import TransformerBridge

name, threads, device = sys.argv[1:]
torch.set_num_threads(int(threads))
torch.set_grad_enabled(False)
model = TransformerBridge.boot_transformers(name, device=device, dtype=torch.float32)
for line in sys.stdin:
    ids, start = torch.tensor([json.loads(line)], device=device), time.perf_counter()
    cache = model.run_with_cache(ids)[1]
    torch.get_device_module(device).synchronize()
    seconds = time.perf_counter() - start
    held = {x.untyped_storage().data_ptr(): x.untyped_storage().nbytes() for x in cache.values()}
    del cache
    print(json.dumps([seconds, sum(held.values())]), flush=True)
