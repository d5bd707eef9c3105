"""Turns organs into points."""

from collections.abc import Sequence

import numpy as np

from da3d_plugins.datasets.generated.organs import MIDDLES, SEGMENTS, Organ, Outline, direction

STRIPS = 64


def _width_profiles(t: np.ndarray) -> np.ndarray:
    """Each outline's width from base to tip, as a share of its greatest."""
    profiles = np.stack(
        [
            1 - 0.3 * t,
            (0.3 + 1.9 * t) * (1 - t) ** 0.9,
            np.sqrt(t) * (1 - t) ** 0.7,
            np.sqrt(t) * (1 - t) * (1 - 0.35 * (1 - 4 * t % 1)),
            t**0.5 * (1 - t) ** 0.55 * (1 - 0.3 * t),
        ]
    )
    return profiles / profiles.max(axis=1, keepdims=True)


_PROFILES = _width_profiles(np.linspace(0, 1, STRIPS + 1))


class Surface:
    """The organs of one plant, side by side in arrays so that all are sampled at once."""

    def __init__(self, organs: Sequence[Organ]) -> None:
        self._fields = {
            name: np.array([getattr(organ, name) for organ in organs]) for name in Organ._fields
        }
        lengths, outlines = self._fields["length"][:, None], self._fields["outline"]
        azimuths, elevations = np.stack([organ.heading(MIDDLES) for organ in organs], axis=1)
        self._steps = direction(azimuths, elevations) * lengths[..., None] / SEGMENTS
        self._joints = self._fields["base"][:, None] + self._steps.cumsum(axis=1) - self._steps
        self._sideways = direction(azimuths + np.pi / 2, np.zeros_like(azimuths))
        self._normals = direction(azimuths, elevations + np.pi / 2)
        self._is_stalk = outlines == Outline.STALK
        self._leaf_numbers = np.where(self._is_stalk, 0, np.cumsum(~self._is_stalk))
        self._widths = _PROFILES[outlines] * self._fields["width"][:, None]
        girths = self._widths * np.where(self._is_stalk, np.pi, 1)[:, None]
        self._strip_areas = (girths[:, 1:] + girths[:, :-1]) / 2 * lengths / STRIPS
        self.area = float(self._strip_areas.sum())

    def sample(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`count` points, spread evenly by area, and each one's blade from 1, or 0 on a stalk."""
        drawn = random.multinomial(count, self._strip_areas.ravel() / self.area)
        organ, strip = np.divmod(np.repeat(np.arange(drawn.size), drawn), STRIPS)
        within = random.random(count)
        along = (strip + within) / STRIPS
        width = self._widths[organ, strip] * (1 - within) + self._widths[organ, strip + 1] * within
        offset = width / 2 * self._section(organ, along, random.uniform(-1, 1, count))
        segment = strip * SEGMENTS // STRIPS
        points = (
            self._joints[organ, segment]
            + self._steps[organ, segment] * (along * SEGMENTS - segment)[:, None]
            + self._sideways[organ, segment] * offset.real[:, None]
            + self._normals[organ, segment] * offset.imag[:, None]
        )
        return points, self._leaf_numbers[organ]

    def _section(self, organ: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """Offsets from the midline in half widths: the real part sideways, the imaginary up."""
        fold, ripple, roll, twist = (
            self._fields[name][organ] for name in ("fold", "ripple", "roll", "twist")
        )
        waves = ripple * across**2 * np.sin(30 * along + 2 * np.sign(across) + organ)
        blade = across * np.cos(fold) + 1j * (np.abs(across) * np.sin(fold) + waves)
        turned = blade * np.exp(1j * (roll + twist * along))
        return np.where(self._is_stalk[organ], np.exp(1j * np.pi * across), turned)
