"""A report's picture is what `savefig` gives, and the figure is left as it was."""

import io

import numpy as np
import pytest
import seaborn as sns
from matplotlib.figure import Figure
from PIL import Image

from cogmap.plot import PALETTE, theme
from cogmap.plot._png import png_of


def drawn(layout):
    with theme():
        figure = Figure((2, 1.5), dpi=80, layout=layout)
        figure.colorbar(figure.subplots().imshow(np.eye(3)), label="a label")
    return figure


@pytest.mark.parametrize("layout", ["constrained", "tight", "none"])
def test_the_picture_is_savefigs(layout):
    figure, saved = drawn(layout), io.BytesIO()
    with theme():
        drawn(layout).savefig(saved, facecolor="white")
    before = figure.canvas, figure.dpi, figure.get_layout_engine()
    np.testing.assert_array_equal(Image.open(io.BytesIO(png_of(figure))), Image.open(saved))
    assert (figure.canvas, figure.dpi, figure.get_layout_engine()) == before


def test_the_palette_is_seaborns():
    assert list(PALETTE) == sns.color_palette("colorblind").as_hex()
