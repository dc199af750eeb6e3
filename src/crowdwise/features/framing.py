"""From a picture to the pixels that a model was trained on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from crowdwise.data.table import Floats

if TYPE_CHECKING:
    from PIL import Image

LONGEST = 32
"""Times the shorter side. Resized whole, a longer strip could fill the memory."""


@dataclass(frozen=True)
class Framing:
    """Resize to `size`, keep the middle `crop`, then (level × `scale` − `mean`) / `sd`.

    Sizes are width and height. A single number is the shorter side's.
    """

    size: int | tuple[int, int]
    crop: tuple[int, int]
    resample: int
    scale: float
    mean: list[float]
    sd: list[float]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a preprocessor_config.json. Raises LookupError, TypeError or ValueError for a strange one."""
        from PIL import Image

        given = settings["size"]
        size = given if isinstance(given, int) else given.get("shortest_edge") or _sides(given)
        crop = _sides(size)
        if settings.get("crop_pct") and isinstance(size, int):  # ResNet and ConvNeXt
            size = int(size / settings["crop_pct"]) if size < 384 else crop
        elif settings.get("do_center_crop"):
            crop = _sides(settings["crop_size"])
        elif isinstance(given, int):
            size = crop
        if any(kept > side for kept, side in zip(crop, _sides(size), strict=True)):
            raise ValueError("the crop is larger than the picture")
        scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        plain = not settings.get("do_normalize", True)
        mean, sd = (0, 1) if plain else (settings["image_mean"], settings["image_std"])
        mean, sd = (np.broadcast_to(np.array(one, float), 3).tolist() for one in (mean, sd))
        usual = Image.Resampling.BILINEAR if size == crop else Image.Resampling.BICUBIC
        return cls(size, crop, int(Image.Resampling(settings.get("resample", usual))), float(scale), mean, sd)

    def __call__(self, picture: Image.Image) -> Floats:
        """3 × height × width."""
        size, (width, height) = self.size, picture.size
        if isinstance(size, int):
            short = min(width, height)
            width, height = min(width, short * LONGEST), min(height, short * LONGEST)
            picture = _middle(picture, width, height)
            size = width * size // short, height * size // short
        levels = np.asarray(_middle(picture.resize(size, self.resample), *self.crop))
        return ((levels * self.scale - self.mean) / self.sd).transpose(2, 0, 1).astype(np.float32, order="C")


def _middle(picture: Image.Image, width: int, height: int) -> Image.Image:
    left, top = (picture.width - width) // 2, (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))


def _sides(size: Any) -> tuple[int, int]:
    match size:
        case int():
            return size, size
        case {"width": width, "height": height} | (width, height):
            return int(width), int(height)
    raise ValueError(f"the size {size}")
