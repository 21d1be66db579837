"""A linear head on frozen features, which starts from what the model already knows.

It is logistic regression on the model's own logits for these labels plus a correction from the
features. The correction is penalised, so with few rows the head stays near the untrained model.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special
import threadpoolctl

from stance_jax.training.fitting.labelled import cross_predict

_PENALTY = 0.03  # Fixed, since a few hundred rows choose too heavy a one.
_BIAS_PENALTY = 0.1  # Keeps the bias of a label that a fold lacks finite.


class Head(NamedTuple):
    kernel: np.ndarray  # [D, L]
    bias: np.ndarray  # [L]

    def log_probs(self, features: np.ndarray) -> np.ndarray:
        return scipy.special.log_softmax(features @ self.kernel + self.bias, axis=1)


def _balanced(classes: np.ndarray) -> np.ndarray:
    """Row weights under which every label counts alike, as it does in macro-F1."""
    weights = 1 / np.bincount(classes)[classes]
    return weights / weights.mean()


# NumPy and SciPy each have a BLAS, whose threads wait on each other's in the solver's short calls.
@threadpoolctl.threadpool_limits.wrap(limits=1, user_api="blas")
def fit_head(
    features: np.ndarray, classes: np.ndarray, prior: Head, penalty: float = _PENALTY
) -> Head:
    features = features.astype(np.float64)
    width, labels = prior.kernel.shape
    centre = features.mean(0)
    scale = max(float(np.linalg.norm(features - centre) / np.sqrt(len(features))), 1e-6)
    x, known = (features - centre) / scale, features @ prior.kernel + prior.bias
    truth, weights = np.eye(labels)[classes], _balanced(classes)[:, None]
    penalties = np.concatenate([[1.0], [_BIAS_PENALTY] * labels, [penalty] * (width * labels)])

    def unpack(vector: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        return 1 + vector[0], vector[1 : 1 + labels], vector[1 + labels :].reshape(width, labels)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        trust, bias, kernel = unpack(vector)
        log_probs = scipy.special.log_softmax(trust * known + x @ kernel + bias, axis=1)
        error = weights * (np.exp(log_probs) - truth)
        gradient = np.concatenate([[np.sum(error * known)], error.sum(0), (x.T @ error).ravel()])
        loss = -np.sum(weights * truth * log_probs) + penalties @ vector**2 / 2
        return loss, gradient + penalties * vector

    start = np.zeros(len(penalties))
    trust, bias, kernel = unpack(
        scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B").x
    )
    kernel = kernel / scale
    return Head(trust * prior.kernel + kernel, trust * prior.bias + bias - centre @ kernel)


def cross_fit(
    features: np.ndarray, folds: np.ndarray, fit: Callable[[np.ndarray], Head]
) -> tuple[np.ndarray, Head]:
    """Every row's held-out log-probabilities, and the mean of the folds' heads."""
    heads = []

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        heads.append(fit(train))
        return heads[-1].log_probs(features[test])

    log_probs = cross_predict(folds, predict)
    return log_probs, Head(*(np.mean(parts, axis=0) for parts in zip(*heads, strict=True)))
