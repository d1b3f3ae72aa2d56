"""The estimator of the theorems: the FrameNet that minimises the empirical risk (2.2) in its class.

It has no penalty, early stop or symmetry, and fits every output of the class, whatever its noise.
Only the size of the class keeps it from fitting the noise, so the constants are small.
"""

from functools import partial

from opbench.baselines import components, framenet, training, vector_network
from opbench.baselines.coordinates import regression
from opbench.baselines.framenet_class import Family
from opbench.baselines.framenet_network import Network
from opbench.baselines.model import Model
from opbench.baselines.vector_network import Method
from opbench.errors import InputError
from opbench.loader import Dataset

FULL, SPARSE = Family(1, C_L=1, C_p=4), Family(1, C_L=1, C_p=2.5, C_s=250)
METHOD = Method(usual_steps=3000, rate=1e-2, batch=512, is_regularised=False)


def fit(
    train: Dataset, sparse: bool = False, steps: int | None = None, budget: str | None = None
) -> Model:
    kappa = train.metadata.origin.theory.best.kappa
    if not kappa:
        raise InputError("No theorem gives a class for this data; use framenet-relu.")
    family = SPARSE if sparse else FULL
    allowed = family.limits(family.N_for(len(train), kappa))
    width = int(allowed.width)
    data = regression(train, outputs=width)
    chosen = components.leading(data, width, width)
    with training.seeded(train):
        network = Network(chosen, width, allowed.depth, family.q)
    prune = partial(network.prune, allowed.size)
    effort = vector_network.train(network, chosen.pairs(data), METHOD, train, budget, steps, prune)
    return framenet.as_model(network, data.arrays, effort)
