"""A figure as a report's picture."""

import io
from contextlib import suppress

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from cogmap.plot._theme import theme

_DPI = 150
_QUICK = {"compress_level": 3}  # 2% larger than the default, in 60% of the time


def png_of(figure: Figure) -> bytes:
    """`savefig` draws a figure twice if it has a layout engine, so the layout is solved beforehand."""
    buffer, canvas, dpi, engine = io.BytesIO(), figure.canvas, figure.dpi, figure.get_layout_engine()
    with theme({"figure.constrained_layout.use": False, "figure.autolayout": False}):
        try:
            FigureCanvasAgg(figure)  # one renderer for both steps, which then measures each text once
            figure.dpi = _DPI
            if engine is not None and figure.axes:
                with suppress(ValueError):  # as in `Figure.draw`, which then draws without the layout
                    engine.execute(figure)
                figure.set_layout_engine(None)
            figure.savefig(buffer, format="png", dpi=_DPI, facecolor="white", pil_kwargs=dict(_QUICK))
        finally:
            figure.dpi = dpi
            figure.set_layout_engine(engine)
            figure.set_canvas(canvas)
    return buffer.getvalue()
