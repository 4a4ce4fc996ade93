"""Unmix three pictures that were blended together: ICALAE on data that is not audio.

python examples/mixed_images.py [FIGURE.png]
"""

import sys

import numpy as np
from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from matplotlib.image import imread

import streamsep

SIDE = 256


def sample_pictures() -> np.ndarray:
    """A portrait, an MRI slice and a height map that come with matplotlib, as (pixels, pictures)."""
    with get_sample_data("grace_hopper.jpg") as file:
        portrait = imread(file).mean(axis=2)[: 2 * SIDE : 2, ::2]
    with get_sample_data("s1045.ima.gz") as file:
        scan = np.frombuffer(file.read(), ">u2").reshape(SIDE, SIDE)
    heights = get_sample_data("jacksboro_fault_dem.npz")["elevation"][:SIDE, :SIDE]
    return np.column_stack([picture.ravel() / picture.std() for picture in (portrait, scan, heights)])


def main(figure_path: str = "mixed-images.png") -> None:
    pictures = sample_pictures()
    blends = pictures @ np.random.default_rng(0).uniform(0.2, 1, (3, 3))

    model = streamsep.ICALAE(random_state=0)
    unmixed = model.fit_transform(blends)

    # No unmixing can know the pictures' order or sign, so match them up for the figure.
    likeness = np.corrcoef(pictures.T, unmixed.T)[:3, 3:]
    matches = np.abs(likeness).argmax(axis=1)
    likeness = likeness[np.arange(3), matches]
    for name, match, value in zip(("portrait", "scan", "heights"), matches, likeness, strict=True):
        print(f"{name}: output {match}, correlation {abs(value):.4f}, converged {model.converged_[match]}")

    figure = Figure(figsize=(8, 8), layout="constrained")
    rows = {"pictures": pictures, "blends": blends, "unmixed": unmixed[:, matches] * np.sign(likeness)}
    for axes, (title, columns) in zip(figure.subplots(3, 3), rows.items(), strict=True):
        axes[0].set_ylabel(title)
        for panel, column in zip(axes, columns.T, strict=True):
            panel.imshow(column.reshape(SIDE, SIDE), cmap="gray")
            panel.set(xticks=[], yticks=[])
    figure.savefig(figure_path)
    print(f"Wrote {figure_path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
