"""A matplotlib figure that notebooks show without pyplot. Apart, because importing matplotlib is slow."""

from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()
