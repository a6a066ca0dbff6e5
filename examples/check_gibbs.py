"""Gibbs on 30 normals of unknown mean and variance:

    gibbsbench check --updates mu,sigma2 -- python examples/check_gibbs.py

With --faulty, the shape of the variance's conditional is 1 too large.
"""

import json
import sys

import numpy as np

N = 30
SHAPE = 3 + N / 2 + ("--faulty" in sys.argv)
job = json.load(sys.stdin)

print("chain,draw,mu,sigma2")
for chain in job["chains"]:
    rng = np.random.default_rng(chain["seed"])
    mu, sigma2 = rng.normal(0, 3), 2 / rng.gamma(3)
    y = rng.normal(mu, sigma2**0.5, N)
    total, squares = float(y.sum()), float(y @ y)
    print(f"{chain['id']},0,{mu},{sigma2}")

    updates = chain.get("updates", ["mu", "sigma2"])
    for draw in range(1, job["sweeps"] + 1):
        if "mu" in updates:
            variance = 1 / (N / sigma2 + 1 / 9)
            mu = rng.normal(variance * total / sigma2, variance**0.5)
        if "sigma2" in updates:
            sigma2 = (2 + (squares - 2 * mu * total + N * mu**2) / 2) / rng.gamma(SHAPE)
        print(f"{chain['id']},{draw},{mu},{sigma2}")
