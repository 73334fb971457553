"""The shapes that compare.py times, and random model files of those shapes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

ModelFile = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    model: str
    rows: int
    states: int
    width: int  # columns, or symbols
    updates: int = 10
    sequences: int = 1
    covariance: str = "full"
    blank_every: int = 0


WORKLOADS = {
    "gmm-low": Workload("gaussian-mixture", 500_000, 8, 2),
    "gmm-mid": Workload("gaussian-mixture", 100_000, 16, 16),
    "gmm-high": Workload("gaussian-mixture", 20_000, 8, 128, updates=5),
    "gmm-diag": Workload("gaussian-mixture", 100_000, 64, 39, covariance="diag"),
    "bernoulli": Workload("bernoulli-mixture", 60_000, 10, 784),
    "hmm-small": Workload("gaussian-hmm", 1_000_000, 4, 1),
    "hmm-large": Workload("categorical-hmm", 50_000, 64, 32, updates=5),
    "hmm-many": Workload("gaussian-hmm", 200_000, 8, 4, updates=5, sequences=2000),
    "lgssm-spins": Workload("lgssm", 1000, 4, 5, updates=20),
    "lgssm-long": Workload("lgssm", 100_000, 4, 5, updates=5),
    "lgssm-gaps": Workload("lgssm", 20_000, 4, 5, blank_every=10),
    "lgssm-wide": Workload("lgssm", 5000, 16, 64),
}


def model_file(work: Workload, seed: int) -> ModelFile:
    """One seed makes the data and another the start, so that EM has a long way to go."""
    random, k, d = np.random.default_rng(seed), work.states, work.width
    family, _, kind = work.model.partition("-")
    lags = abs(np.subtract.outer(range(d), range(d)))
    noise = (0.0 if work.covariance == "diag" else 0.4) ** lags

    fields: dict[str, Any] = {"format": 1, "model": work.model}
    if kind == "mixture":
        fields["weights"] = np.full(k, 1 / k)
    if kind == "hmm":
        fields["initial"] = np.full(k, 1 / k)
        fields["transitions"] = 0.7 * np.eye(k) + 0.3 * random.dirichlet(np.full(k, 2), size=k)
    if family == "gaussian":
        fields["means"] = random.uniform(-4, 4, (k, d)) / d**0.5
        fields["covariances"] = [noise] * k
        fields["covariance"] = work.covariance
    if family == "bernoulli":
        fields["probabilities"] = random.uniform(0.1, 0.18, (k, d))
    if family == "categorical":
        fields["symbols"] = [str(symbol) for symbol in range(d)]
        fields["probabilities"] = random.dirichlet(np.full(d, 0.5), size=k)
    if family == "lgssm":
        rotation, _ = np.linalg.qr(random.normal(size=(k, k)))
        fields["transition"], fields["transition_noise"] = 0.95 * rotation, 0.1 * np.eye(k)
        fields["observation"] = random.normal(size=(d, k)) / k**0.5
        fields["observation_noise"] = noise
        fields["initial_mean"], fields["initial_covariance"] = np.zeros(k), np.eye(k)
    return {name: np.asarray(value).tolist() for name, value in fields.items()}
