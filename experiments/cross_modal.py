"""Search pictures by text and text by pictures (Table 1 of SGEH's supplement).

    python -m experiments.cross_modal [DATA [METHOD ...]]

`savh run configs/cross_modal.toml` does this for every method and length, with the curves.
"""

import sys

import savh_jax as savh


def main(path: str = "emoji", *methods: str) -> None:
    data = savh.load_dataset(path)
    split = savh.make_split(data, n_queries=500, protocol="cross-modal")
    labels = data.labels[split.query], data.labels[split.database]
    assert data.text is not None, "cross-modal search needs text"
    print("mAP@50 at 32 bits: image to text, text to image")
    for method in methods or ("sgeh", "ucch", "savh-plus"):
        model = savh.fit(data.image[split.train], data.text[split.train], 32, method=method)
        image, text = savh.encode(model, data.image), savh.encode(model, data.text, modality="text")
        scores = [
            savh.evaluate(query[split.query], database[split.database], *labels, k=50)["map"]
            for query, database in ((image, text), (text, image))
        ]
        print(f"{method:10} {scores[0]:.3f} {scores[1]:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
