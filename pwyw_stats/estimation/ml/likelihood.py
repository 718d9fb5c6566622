"""The selection model's log likelihood and its derivatives.

The parameters are (gamma, beta/sigma, 1/sigma, a), with rho = tanh(a). For fixed a the likelihood
is concave in the rest. With c the selection index and r the standardised residual, an observed
person contributes log phi(r) - log sigma + log Phi(c cosh a + r sinh a).
"""

import math

import numpy as np

from pwyw_stats.estimation.arrays import Floats, block_diagonal, take_rows, weighted_cross
from pwyw_stats.estimation.basis import orthonormal_basis
from pwyw_stats.estimation.mills import inverse_mills
from pwyw_stats.estimation.newton import Curvature
from pwyw_stats.estimation.probit import Probit, probit_curvature
from pwyw_stats.estimation.problem import Problem


class Likelihood:
    """The outcome becomes its standardised least-squares residual, so `start` is the maximum at rho 0."""

    def __init__(self, problem: Problem, probit: Probit) -> None:
        self._problem, self._probit = problem, probit
        basis = orthonormal_basis(problem.x)
        weights = problem.weights[problem.observed]
        x = basis.columns
        self._to_beta = basis.to_terms
        self._total = float(weights.sum())
        self._least_squares = np.linalg.solve(weighted_cross(x, weights, x), (weights * problem.y) @ x)
        residuals = problem.y - x @ self._least_squares
        self._scale = math.sqrt(weights @ residuals**2 / self._total)
        self._n_gamma = len(probit.coefficients)
        self._joint = np.vstack(
            [probit.columns(problem, problem.observed).T, -x.T, residuals / self._scale]
        ).T
        outcome = self._joint[:, self._n_gamma :]
        self._gram = weighted_cross(outcome, weights, outcome)

        # A separated row is certain whatever rho is, so it has no probit term.
        uncertain = ~probit.separated[problem.observed]
        others = ~problem.observed & ~probit.separated
        joint = self._joint if uncertain.all() else take_rows(self._joint, uncertain)
        self._observed = joint, np.ones(len(joint)), weights[uncertain]
        self._others = (
            probit.columns(problem, others),
            np.where(problem.selected[others], 1.0, -1.0),
            problem.weights[others],
        )
        self.start = np.concatenate([probit.coefficients, np.zeros(x.shape[1]), [1, 0]])
        self.n_rows = len(problem.selected)

    def curvature(self, point: Floats) -> Curvature:
        free, split, precision = point[:-1], self._n_gamma, point[-2]
        gradient, information = np.zeros(len(point)), np.zeros((len(point), len(point)))
        if not precision > 0:
            return Curvature(-np.inf, gradient, information)
        mix, turned = self._mixing(point[-1])
        joint = probit_curvature(*self._observed, mix * free)
        chain = np.column_stack([np.diag(mix), turned * free])
        gradient += joint.gradient @ chain
        information += chain.T @ joint.information @ chain
        information[-1, :-1] -= turned * joint.gradient
        information[:-1, -1] -= turned * joint.gradient
        information[-1, -1] -= joint.gradient @ (mix * free)

        others = probit_curvature(*self._others, free[:split])
        gradient[:split] += others.gradient
        information[:split, :split] += others.information

        pull = self._gram @ free[split:]
        normal = (
            self._total * math.log(precision / self._scale / math.sqrt(2 * math.pi)) - free[split:] @ pull / 2
        )
        gradient[split:-1] -= pull
        gradient[-2] += self._total / precision
        information[split:-1, split:-1] += self._gram
        information[-2, -2] += self._total / precision**2
        return Curvature(joint.value + others.value + float(normal), gradient, information)

    def scores(self, point: Floats) -> Floats:
        """Each person's weighted contribution to the gradient."""
        problem, free, split = self._problem, point[:-1], self._n_gamma
        mix, turned = self._mixing(point[-1])
        mills = inverse_mills(self._joint @ (mix * free)) * ~self._probit.separated[problem.observed]
        observed = np.column_stack([self._joint * mix, self._joint @ (turned * free)]) * mills[:, None]
        outcome = self._joint[:, split:]
        observed[:, split:-1] -= outcome * (outcome @ free[split:])[:, None]
        observed[:, -2] += 1 / point[-2]

        scores, others = problem.spread(observed), ~problem.observed
        sign = np.where(problem.selected[others], 1.0, -1.0)
        z = self._probit.columns(problem, others)
        scores[others, :split] = z * (sign * inverse_mills(sign * (z @ free[:split])))[:, None]
        return np.asarray(scores * problem.weights[:, None])

    def natural(self, point: Floats) -> tuple[Floats, Floats]:
        """Gamma, beta, lambda, sigma and rho, and their derivatives with respect to `point`."""
        split, to_gamma = self._n_gamma, self._probit.to_terms
        shift = point[split:-2]
        precision = point[-2]
        rho = math.tanh(point[-1])
        sigma = self._scale / precision
        beta = self._to_beta @ (self._least_squares + sigma * shift)
        d_sigma, d_rho = np.array([-sigma / precision, 0]), np.array([0, 1 - rho**2])
        jacobian = block_diagonal(
            to_gamma, sigma * self._to_beta, np.array([rho * d_sigma + sigma * d_rho, d_sigma, d_rho])
        )
        jacobian[len(to_gamma) : -3, -2] = self._to_beta @ shift * d_sigma[0]
        return np.concatenate([to_gamma @ point[:split], beta, [rho * sigma, sigma, rho]]), jacobian

    def _mixing(self, a: float) -> tuple[Floats, Floats]:
        """The factor on each parameter inside Phi, and its derivative in a."""
        is_gamma = np.arange(self._joint.shape[1]) < self._n_gamma
        return np.where(is_gamma, math.cosh(a), math.sinh(a)), np.where(is_gamma, math.sinh(a), math.cosh(a))
