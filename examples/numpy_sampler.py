"""Gibbs on a bivariate normal: gibbsbench run bivariate -- python examples/numpy_sampler.py"""

import json
import sys

import numpy as np

job = json.load(sys.stdin)
rho: float = job["model"]["correlation"]
sd: float = np.sqrt(1 - rho**2)

print("chain,draw," + ",".join(job["variables"]))
for chain in job["chains"]:
    # A chain's randomness comes from its own seed alone.
    noise = np.random.default_rng(chain["seed"]).standard_normal((job["sweeps"], 2))
    x, y = chain["start"]
    for draw, (e1, e2) in enumerate(noise, start=1):
        x = rho * y + sd * e1
        y = rho * x + sd * e2
        print(f"{chain['id']},{draw},{x},{y}")
