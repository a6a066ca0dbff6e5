"""A Gibbs sampler with a common slip, which R-hat and ESS cannot see.

gibbsbench run bivariate -- python examples/faulty_sampler.py
"""

import json
import random
import sys

job = json.load(sys.stdin)
rho: float = job["model"]["correlation"]
variance: float = 1 - rho**2

print("chain,draw,x[1],x[2]")
for chain in job["chains"]:
    random.seed(chain["seed"])
    x, y = chain["start"]
    for draw in range(1, job["sweeps"] + 1):
        x = random.gauss(rho * y, variance)  # The slip: gauss takes the sd.
        y = random.gauss(rho * x, variance)
        print(chain["id"], draw, x, y, sep=",")
