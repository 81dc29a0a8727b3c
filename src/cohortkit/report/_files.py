"""Writes a document in one format, or in all of them."""

from pathlib import Path

from cohortkit.errors import InputError
from cohortkit.report._document import Document
from cohortkit.report._images import Images, render_figures
from cohortkit.results.atomic import new_file


def write_file(document: Document, path: Path) -> None:
    suffix = path.suffix.lower()
    has_figures = suffix in (".html", ".htm", ".docx")
    content = _content(document, render_figures(document, png=suffix == ".docx") if has_figures else {}, path)
    with new_file(path) as draft:
        draft.write_bytes(content)


def write_every_format(document: Document, folder: Path) -> None:
    images = render_figures(document, png=True)
    for name in ("report.html", "report.docx", "tables.xlsx", "tables.tex"):
        (folder / name).write_bytes(_content(document, images, Path(name)))
    for figure, image in images.items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{figure.name}.svg").write_bytes(image.svg)
        if image.png:
            (folder / "figures" / f"{figure.name}.png").write_bytes(image.png)


def _content(document: Document, images: Images, path: Path) -> bytes:
    match path.suffix.lower():
        case ".html" | ".htm":
            from cohortkit.report._html import as_page

            return as_page(document, images).encode()
        case ".docx":
            from cohortkit.report._word import as_word

            return as_word(document, images)
        case ".xlsx":
            from cohortkit.report._excel import as_excel

            return as_excel(document)
        case ".tex":
            from cohortkit.report._latex import as_latex

            return as_latex(document).encode()
    raise InputError(f"A report's name ends in .html, .docx, .xlsx or .tex, which {path.name} does not.")
