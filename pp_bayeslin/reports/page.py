"""A page in one file: templates that extend ``base.html``, with their style and pictures inside."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any

from pp_bayeslin.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def render(template: str, *, package: str = __package__, **context: Any) -> str:
    """Fill a template from the ``templates`` folder of `package`. Every value is escaped.

    ``base.html`` needs `title`, and has the blocks ``content``, ``style`` and ``footer``.
    """
    import jinja2

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    try:
        release = version("pp-bayeslin")
    except PackageNotFoundError:  # run from a source tree
        release = ""
    return environment.get_template(template).render(release=release, **context)


def picture(draw: Callable[[list[Axes]], object], panels: int = 1, size: tuple[float, float] | None = None) -> str:
    """What `draw` puts on new axes, as a data address for an ``<img>``.

    It is an SVG whose text stays text, so the browser's fonts show names in any script. The user's own Matplotlib
    settings and open figures play no part.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "pp_bayeslin"}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size or canvas.grid_size(panels), layout="constrained")
        draw(canvas.add_panels(figure, panels))
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
