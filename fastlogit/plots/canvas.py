"""What the plots share: axes, colours, and labels that stay text."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from fastlogit.runtime.display import printable
from fastlogit.runtime.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

LONGEST_LABEL = 32
MOST_NAMED = 20  # series that colours can tell apart
MOST_INSIDE = 5  # entries of a legend; more would hide the plot
ROW_HEIGHT = 0.24  # inches for each label along an axis
UNIT = (-0.02, 1.02)  # the limits of an axis of shares
GUIDE: dict[str, Any] = {"color": "0.5", "linestyle": "--", "linewidth": 1, "zorder": 1}
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
# Matplotlib would otherwise typeset whatever lies between two dollar signs.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def matplotlib(module: str = "") -> Any:
    return import_extra(f"matplotlib.{module}".rstrip("."), "plot", "Plotting")


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    if ax is not None:
        return ax
    return matplotlib("pyplot").subplots(figsize=(width, height), layout="constrained")[1]


def short(label: object, length: int = LONGEST_LABEL) -> str:
    """Cut in the middle, since labels often differ only at one end."""
    text = printable(label)
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\N{HORIZONTAL ELLIPSIS}{text[1 - length // 2 :]}"


def pair(label: object, term: object) -> str:
    return f"{short(label, 18)}: {short(term, 22)}"


def model_name(label: object, turn: int) -> str:
    """For one of several that are drawn in turn on the same axes."""
    return f"model {turn + 1}" if label is None else short(label)


def colours(count: int) -> list[Any]:
    """The strong colours first, then their pale twins, and then the same again."""
    pairs = matplotlib().colormaps["tab20"].colors
    palette = pairs[::2] + pairs[1::2]
    return [palette[k % len(palette)] for k in range(count)]


def legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], inside: str = "", title: str = ""
) -> None:
    """Beside the plot, unless it is small and `inside` names a place, such as "best"."""
    if len(handles) > MOST_NAMED + 1:
        return
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
    place = {"loc": inside} if inside and len(handles) <= MOST_INSIDE else beside
    # The labels are set afterwards, as Matplotlib may skip those that start with an underscore.
    box = ax.legend(handles, ["."] * len(handles), fontsize="small", labelspacing=0.3, **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    box.set_title(title)
    box.get_title().set(size="small", **LITERAL)


def name_ticks(axis: Any, labels: Iterable[object], **style: Any) -> None:
    texts = [short(label) for label in labels]
    axis.set_ticks(range(len(texts)), texts, **LITERAL, **style)


def captions(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    """The last step of a plot, since it also finds fonts for all the text."""
    ax.set_title(title, **LITERAL)
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    for text in ax.findobj(matplotlib("text").Text):
        if not text.get_text().isascii():
            _add_fonts(text)


def _add_fonts(text: Any) -> None:
    """Matplotlib's own font lacks Chinese, Thai and more, and it tries only the fonts named."""
    fonts, families = matplotlib("font_manager"), list(text.get_fontfamily())
    lacking = set(map(ord, text.get_text())) - _characters(
        fonts.findfont(text.get_fontproperties())
    )
    for font in fonts.fontManager.ttflist:
        if not lacking:
            break
        # The last resort has every character, as a box.
        usual = font.style == "normal" and font.weight == 400 and "Last" not in font.name
        if usual and (found := lacking & _characters(font.fname)):
            families.append(font.name)
            lacking -= found
    text.set_fontfamily(families)


@cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(matplotlib("font_manager").get_font(path).get_charmap())
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives their files
        return frozenset()
