"""How many components a run holds: MDL (Wax and Kailath) on voxels far enough apart.

Smoothing makes neighbouring voxels alike. Counted as independent, they inflate the estimate.
"""

import numpy as np

from neurogsp.arrays import Bools, Floats

INDEPENDENT_BELOW = 0.1  # correlation between the noise of two sampled voxels
VOXELS_A_VOLUME = 3  # at least, or the covariance is too rough


def estimate_order(run: Floats, mask: Bools) -> int:
    """`run` is (volumes, voxels of the mask), with each voxel's mean removed."""
    vectors = np.linalg.eigh(run @ run.T)[1]
    noise = vectors[:, len(run) // 4 : len(run) // 2].T @ run
    coordinates = np.argwhere(mask)
    sample = run
    for step in range(2, min(_independent_step(noise, mask), 8) + 1):
        sampled = (coordinates % step == 0).all(axis=1)
        if sampled.sum() >= VOXELS_A_VOLUME * len(run):
            sample = run[:, sampled]
    sample = sample.astype(np.float64)
    return mdl_order(np.linalg.eigvalsh(sample @ sample.T)[::-1], sample.shape[1])


def mdl_order(eigenvalues: Floats, n_samples: int) -> int:
    """The k after which the descending eigenvalues are best described as equal."""
    # Removing means, filtering and regressing confounds leave directions with no variance.
    values = eigenvalues[eigenvalues > 1e-6 * np.median(eigenvalues) + 1e-12 * eigenvalues[0]]
    p = len(values)
    k = np.arange(p)
    tail_sum = np.cumsum(values[::-1])[::-1]
    tail_log_sum = np.cumsum(np.log(values)[::-1])[::-1]
    misfit = n_samples / 2 * ((p - k) * np.log(tail_sum / (p - k)) - tail_log_sum)
    parameters = 1 + p * k - k * (k - 1) / 2
    return int(np.argmin(misfit + parameters / 2 * np.log(n_samples)))


def _independent_step(noise: Floats, mask: Bools) -> int:
    volumes = np.zeros((min(len(noise), 10), *mask.shape), np.float32)
    volumes[:, mask] = noise[: len(volumes)]
    power = np.square(volumes).sum() / mask.sum()
    for step in range(1, max(mask.shape)):
        products, pairs = 0.0, 0
        for axis in range(3):
            along, inside = np.moveaxis(volumes, axis + 1, 0), np.moveaxis(mask, axis, 0)
            products += float((along[step:] * along[:-step]).sum())
            pairs += int((inside[step:] & inside[:-step]).sum())
        if products <= INDEPENDENT_BELOW * power * pairs:
            return step
    return 1
