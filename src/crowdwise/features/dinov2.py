"""DINOv2 (Oquab et al., 2023), run from its makers' safetensors, which spares users gigabytes of PyTorch.

`make test-pictures` compares it with transformers' `Dinov2Model`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from crowdwise.data.table import Floats


class Dinov2:
    def __init__(self, weights: Path, config: Mapping[str, Any]) -> None:
        from safetensors.numpy import load_file

        plain = config.get("hidden_act", "gelu") == "gelu" and not config.get("use_swiglu_ffn")
        if config.get("model_type") != "dinov2" or not plain:
            raise ValueError("any model but DINOv2 small, base or large must be in ONNX form")
        self._weights = {name: np.asarray(one, np.float32) for name, one in load_file(weights).items()}
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._patch, self._eps = config["patch_size"], config["layer_norm_eps"]

    def __call__(self, pixels: Floats) -> Floats:
        """From 3 × height × width to the class token after the last layer."""
        from scipy.special import ndtr

        tokens = self._tokens(pixels)
        for layer in (f"encoder.layer.{k}." for k in range(self._layers)):
            seen = self._attention(self._norm(tokens, layer + "norm1"), layer + "attention.")
            tokens += seen * self._weights[layer + "layer_scale1.lambda1"]
            hidden = self._linear(self._norm(tokens, layer + "norm2"), layer + "mlp.fc1")
            mixed = self._linear(hidden * ndtr(hidden), layer + "mlp.fc2")
            tokens += mixed * self._weights[layer + "layer_scale2.lambda1"]
        return self._norm(tokens[:1], "layernorm")[0]

    def _tokens(self, pixels: Floats) -> Floats:
        size = self._patch
        down, across = pixels.shape[1] // size, pixels.shape[2] // size
        patches = pixels[:, : down * size, : across * size].reshape(3, down, size, across, size)
        patches = patches.transpose(1, 3, 0, 2, 4).reshape(down * across, -1)
        places = self._weights["embeddings.position_embeddings"][0]
        side = round((len(places) - 1) ** 0.5)
        grid = _bicubic(down, side) @ places[1:].reshape(side, -1)
        grid = _bicubic(across, side) @ grid.reshape(down, side, -1)
        rest = self._linear(patches, "embeddings.patch_embeddings.projection") + grid.reshape(
            len(patches), -1
        )
        return np.vstack([self._weights["embeddings.cls_token"][0] + places[0], rest])

    def _attention(self, tokens: Floats, name: str) -> Floats:
        query, key, value = (
            self._linear(tokens, f"{name}attention.{part}")
            .reshape(len(tokens), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query * query.shape[2] ** -0.5 @ key.swapaxes(1, 2)
        scores = np.exp(scores - scores.max(axis=2, keepdims=True))
        heads = scores @ value / scores.sum(axis=2, keepdims=True)
        return self._linear(heads.swapaxes(0, 1).reshape(tokens.shape), name + "output.dense")

    def _linear(self, rows: Floats, name: str) -> Floats:
        weight = self._weights[name + ".weight"]
        return rows @ weight.reshape(len(weight), -1).T + self._weights[name + ".bias"]

    def _norm(self, rows: Floats, name: str) -> Floats:
        rows = (rows - rows.mean(axis=1, keepdims=True)) / np.sqrt(
            rows.var(axis=1, keepdims=True) + self._eps
        )
        return rows * self._weights[name + ".weight"] + self._weights[name + ".bias"]


def _bicubic(new: int, old: int) -> Floats:
    """The new × old matrix of PyTorch's bicubic resizing: Keys' kernel with a = −0.75, edges repeated."""
    at = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    near = np.floor(at).astype(int) + np.arange(-1, 3)
    d = np.abs(at - near)
    kernel = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    matrix: Floats = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], near.clip(0, old - 1)), kernel)
    return matrix
