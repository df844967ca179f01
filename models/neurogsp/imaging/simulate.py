"""Simulated 4D scans with known networks, to try and to test group ICA. They show no real brain."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from neurogsp.arrays import Bools, Floats
from neurogsp.imaging.space import nifti_bytes

# Each network has two nodes, mirrored left and right; here is one, on axes from -1 to 1.
NODES = {
    "dmn": (0.2, -0.55, 0.2),
    "temporal": (0.65, 0.0, -0.2),
    "frontal": (0.3, 0.6, 0.1),
    "motor": (0.35, 0.0, 0.55),
    "cerebellar": (0.3, -0.4, -0.55),
}
NODE_RADIUS = 0.16
PATIENT_LEFT_TEMPORAL = 0.6  # of a control's strength


class SimulatedScanner:
    def __init__(self, shape: tuple[int, int, int] = (20, 24, 18), volumes: int = 60) -> None:
        self.volumes = volumes
        self.affine = np.diag([4.0, 4.0, 4.0, 1.0])
        self.affine[:3, 3] = -2.0 * np.array(shape)
        self._axes = np.array(np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij"))
        self.brain: Bools = (self._axes**2).sum(axis=0) < 1

    def networks(self, patient: bool = False) -> dict[str, Floats]:
        maps = {}
        for name, (x, y, z) in NODES.items():
            left = PATIENT_LEFT_TEMPORAL if patient and name == "temporal" else 1
            maps[name] = (left * self._node(-x, y, z) + self._node(x, y, z)) * self.brain
        return maps

    def write_template(self, path: Path, network: str) -> Path:
        """A rough outline of the network, as an atlas would give. `path` ends in .nii.gz."""
        path.write_bytes(nifti_bytes(1.0 * (self.networks()[network] > 0.3), self.affine))
        return path

    def write_run(self, path: Path, patient: bool, seed: int) -> Path:
        """Slow time courses in each network, over smoothed noise. `path` ends in .nii.gz."""
        rng = np.random.default_rng(seed)
        courses = gaussian_filter(rng.standard_normal((len(NODES), self.volumes)), (0, 1))
        signal = np.tensordot(np.array([*self.networks(patient).values()]), courses, (0, 0))
        noise = gaussian_filter(rng.standard_normal(signal.shape, np.float32), (0.7, 0.7, 0.7, 0))
        run = np.round(1000 + 60 * signal + 4 * noise / noise.std()) * self.brain[..., None]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nifti_bytes(run, self.affine))
        return path

    def _node(self, *centre: float) -> Floats:
        distance = ((self._axes - np.reshape(centre, (3, 1, 1, 1))) ** 2).sum(axis=0)
        bump: Floats = np.exp(-distance / (2 * NODE_RADIUS**2))
        return bump
