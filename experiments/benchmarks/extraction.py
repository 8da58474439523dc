"""DINOv2 features here and in transformers on PyTorch: speed and agreement, in float32.

    pip install torch transformers
    python -m experiments.benchmarks.extraction [--size 224] [--pictures 32]

Both sides go from the same JPEG files to features, and decode them with the same function. PyTorch
is timed at several batch sizes, and the best counts.
"""

import argparse
import functools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from experiments.benchmarks.timing import compare, print_table
from savh_jax.pictures.features.decoding import square_pixels
from savh_jax.pictures.features.extraction import extract
from savh_jax.pictures.features.extractors import make_extractor
from savh_jax.pictures.features.settings import DEFAULT_WEIGHTS, FeatureSettings

PEER_BATCH_SIZES = (4, 16)


def write_pictures(folder: Path, count: int) -> list[Path]:
    """Smooth random pictures of 640 by 480 pixels."""
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for seed, path in enumerate(paths):
        coarse = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
        Image.fromarray(coarse).resize((640, 480), Image.Resampling.BICUBIC).save(path)
    return paths


def peer_features(model: Any, paths: list[Path], size: int, batch_size: int) -> np.ndarray:
    import torch

    with ThreadPoolExecutor() as pool:
        decoded = np.stack(list(pool.map(lambda path: square_pixels(path, size), paths)))
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    with torch.inference_mode():
        pixels = ((torch.from_numpy(decoded) / 255 - mean) / deviation).permute(0, 3, 1, 2)
        return torch.cat([model(batch).pooler_output for batch in pixels.split(batch_size)]).numpy()


def measure(model: Any, settings: FeatureSettings, paths: list[Path]) -> dict[str, Any]:
    extractor = make_extractor(settings, paths)
    results = {}

    def run(batch_size: int | None) -> None:
        if batch_size is None:
            results["ours"] = extract(extractor, paths).features
        else:
            results["peer"] = peer_features(model, paths, extractor.size, batch_size)

    timings = compare({str(n): functools.partial(run, n) for n in (None, *PEER_BATCH_SIZES)})
    ours = timings.pop("None")
    peer = min(timing.median for timing in timings.values())
    a, b = (x.astype(np.float64) for x in results.values())
    cosines = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
    return {
        "pixels": extractor.size,
        "savh_jax, pictures/s": len(paths) / ours.median,
        "transformers, pictures/s": len(paths) / peer,
        "ratio": peer / ours.median,
        "loading and compiling, s": ours.compilation,
        "lowest cosine": f"{cosines.min():.7f}",
    }


def main() -> None:
    import torch
    import transformers

    parser = argparse.ArgumentParser(description="Time DINOv2 beside transformers.")
    parser.add_argument("--weights", default=DEFAULT_WEIGHTS["dinov2"])
    parser.add_argument("--size", type=int, nargs="+", default=[112, 224])
    parser.add_argument("--pictures", type=int, default=48, help="how many, at 224 pixels")
    arguments = parser.parse_args()

    model = transformers.AutoModel.from_pretrained(arguments.weights).float().eval()
    rows = []
    for size in arguments.size:
        with tempfile.TemporaryDirectory() as folder:
            paths = write_pictures(Path(folder), max(1, arguments.pictures * 224**2 // size**2))
            settings = FeatureSettings(weights=arguments.weights, size=size)
            rows.append(measure(model, settings, paths))
    versions = f"transformers {transformers.__version__} on torch {torch.__version__}"
    print_table(f"{arguments.weights}, beside {versions}, {torch.get_num_threads()} threads", rows)


if __name__ == "__main__":
    main()
