"""Time inference with a given model against Python libraries.

    pip install . -r benches/requirements.txt
    python benches/inference.py

Prints a Markdown table, and fails if two results differ by more than 1e-6.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from dynamax.hidden_markov_model import hmm_filter
from hmmlearn.hmm import GaussianHMM
from sklearn.mixture import GaussianMixture
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

from compare import draw, loaded, timed
from workloads import WORKLOADS, ModelFile, model_file


def report(task: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> None:
    (our_time, our_result), (their_time, their_result) = timed(ours), timed(theirs)
    if not np.allclose(our_result, their_result, rtol=0, atol=1e-6):
        sys.exit(f"{task}: {peer} gives another result")
    times = f"{1000 * their_time:.0f} | {1000 * our_time:.1f} | {their_time / our_time:.1f}"
    print(f"| {task} | {peer} | {times} |", flush=True)


def problem(workload: str) -> tuple[Any, ModelFile, Any]:
    """A workload's rows, and the model that made them, as arrays and as an estimator."""
    fields = model_file(WORKLOADS[workload], seed=1)
    arrays = {name: np.array(value) for name, value in fields.items()}
    return draw(WORKLOADS[workload]), arrays, loaded(fields)


def in_a_mixture() -> None:
    X, given, model = problem("gmm-mid")
    peer = GaussianMixture(len(given["weights"]))
    peer.weights_, peer.means_ = given["weights"], given["means"]
    peer.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(given["covariances"])).mT
    task = "gmm-mid, probabilities"
    report(task, lambda: model.predict_proba(X), "scikit-learn", lambda: peer.predict_proba(X))


def in_an_hmm() -> None:
    X, given, model = problem("hmm-small")
    peer = GaussianHMM(len(given["initial"]), implementation="scaling")
    peer.startprob_, peer.transmat_ = given["initial"], given["transitions"]
    peer.means_, peer.covars_ = given["means"], given["covariances"][:, 0]
    task = "hmm-small, smoothing"
    report(task, lambda: model.predict_proba(X), "hmmlearn", lambda: peer.predict_proba(X))
    report("hmm-small, Viterbi", lambda: model.predict(X), "hmmlearn", lambda: peer.predict(X))

    def forward(x: Any) -> Any:
        logs = jax.scipy.stats.norm.logpdf(x, peer.means_.T, given["covariances"][:, 0].T ** 0.5)
        return hmm_filter(given["initial"], given["transitions"], logs).filtered_probs

    compiled = jax.jit(forward).lower(X).compile()
    task = "hmm-small, filtering"
    report(task, lambda: model.filter(X), "dynamax", lambda: np.asarray(compiled(X)))


def in_a_state_space() -> None:
    X, given, model = problem("lgssm-long")
    states = len(given["initial_mean"])
    peer = KalmanSmoother(X.shape[1], states, selection=np.eye(states))
    peer.bind(X.copy())
    peer.set_smoother_output(0, smoother_state=True, smoother_state_cov=True)
    peer["transition"], peer["state_cov"] = given["transition"], given["transition_noise"]
    peer["design"], peer["obs_cov"] = given["observation"], given["observation_noise"]
    peer.initialize_known(given["initial_mean"], given["initial_covariance"])
    task, theirs = "lgssm-long, smoothing", lambda: peer.smooth().smoothed_state.T
    report(task, lambda: model.smooth(X)[0], "statsmodels", theirs)


def main() -> None:
    print("| task | peer | its ms | estep ms | ratio |\n| --- | --- | --: | --: | --: |")
    in_a_mixture()
    in_an_hmm()
    in_a_state_space()


if __name__ == "__main__":
    main()
