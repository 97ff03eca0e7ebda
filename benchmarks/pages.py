"""Tables for the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
_BLOCK = re.compile(r"(?<=<!-- tables -->\n).*(?=<!-- end of tables -->)", re.DOTALL)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def rewrite_tables(page_name: str, tables: Iterable[str]) -> None:
    """Replace what stands between the page's two markers."""
    page = DOCS / page_name
    text = _BLOCK.sub(lambda _: "\n".join(tables), page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
