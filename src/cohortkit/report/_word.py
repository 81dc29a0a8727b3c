"""A document as a Word file, with three-line tables."""

from io import BytesIO
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Mm, Pt, RGBColor

from cohortkit.report._captions import numbering
from cohortkit.report._cells import Cells
from cohortkit.report._document import Bullets, Document, Figure, Table
from cohortkit.report._images import Image, Images
from cohortkit.report._panels import column_letters, panels
from cohortkit.text import Text, shown

_TEXT_WIDTH = Mm(170)
_POINTS = {"Normal": 10.5, "Title": 18, "Subtitle": 11, "Heading 1": 13, "Caption": 9.5, "Table Text": 9}


def as_word(document: Document, images: Images) -> bytes:
    word = _blank_document(shown(document.title))
    labels = numbering(document)
    word.add_paragraph(shown(document.title), "Title")
    if document.subtitle:
        word.add_paragraph(shown(document.subtitle), "Subtitle")
    for section in document.sections:
        if section.blocks:
            word.add_paragraph(shown(section.title), "Heading 1")
        for block in section.blocks:
            match block:
                case Bullets():
                    for item in block.items:
                        word.add_paragraph(shown(item), "List Number" if block.numbered else "List Bullet")
                case Table():
                    _add_caption(word, labels[block], block.caption).paragraph_format.keep_with_next = True
                    for panel in panels(block):
                        word.element.body.sectPr.addprevious(_three_line_table(panel))
                        below = word.add_paragraph(style="Table Text")  # or Word would join two tables
                    below.add_run(shown(block.note or ""))
                case Figure():
                    _add_image(word, images[block])
                    _add_caption(word, labels[block], block.caption)
                case _:
                    word.add_paragraph(shown(block))
    word.save(file := BytesIO())
    return file.getvalue()


def _blank_document(title: str) -> Any:
    word: Any = docx.Document()
    properties = word.core_properties
    properties.title, properties.author, properties.comments = title[:255], "", ""
    page = word.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Mm(20)
    spacing = word.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH).paragraph_format
    spacing.space_before = spacing.space_after = Pt(1.5)
    spacing.line_spacing = 1
    word.styles["Caption"].font.bold = False
    word.styles["Caption"].paragraph_format.space_before = Pt(8)
    for name, points in _POINTS.items():
        style = word.styles[name]
        style.font.size, style.font.color.rgb = Pt(points), RGBColor(0, 0, 0)
        fonts = style.element.get_or_add_rPr().get_or_add_rFonts()
        fonts.attrib.clear()  # the theme's fonts would win over ours
        style.font.name = "Times New Roman"
        fonts.set(qn("w:eastAsia"), "SimSun")
    return word


def _add_caption(word: Any, label: str, caption: Text) -> Any:
    paragraph = word.add_paragraph(style="Caption")
    paragraph.add_run(label).bold = True
    paragraph.add_run(f" {shown(caption)}")
    return paragraph


def _add_image(word: Any, image: Image) -> None:
    paragraph = word.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    if image.png is None:
        paragraph.add_run(str(Text("This figure needs a font that is not installed. See the HTML report.")))
    else:
        paragraph.add_run().add_picture(BytesIO(image.png), width=min(Inches(image.inches), _TEXT_WIDTH))


def _three_line_table(grid: Cells) -> Any:
    """Written as XML, because python-docx takes a millisecond for each cell."""
    needs = [letters + 1 for letters in column_letters(grid)]
    widths = [round(_TEXT_WIDTH.twips * need / sum(needs)) for need in needs]
    half_points = max(12, min(18, 2000 // sum(needs)))

    def row(texts: Any, *, heading: bool = False, keep: bool = True) -> str:
        rule = '<w:tcBorders><w:bottom w:val="single" w:sz="6"/></w:tcBorders>' if heading else ""
        content = "".join(
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{rule}</w:tcPr><w:p><w:pPr>'
            f'<w:pStyle w:val="TableText"/>{"<w:keepNext/>" * keep}'
            f'<w:jc w:val="{"right" if right else "left"}"/>'
            f'</w:pPr><w:r><w:rPr>{"<w:b/>" * heading}<w:sz w:val="{half_points}"/></w:rPr>'
            f'<w:t xml:space="preserve">{escape(text)}</w:t></w:r></w:p></w:tc>'
            for text, width, right in zip(texts, widths, grid.numeric, strict=True)
        )
        return f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * heading}</w:trPr>{content}</w:tr>"

    columns = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    body = "".join(row(texts, keep=len(grid.rows) <= 25) for texts in grid.rows)
    return parse_xml(
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        '<w:tblBorders><w:top w:val="single" w:sz="12"/><w:bottom w:val="single" w:sz="12"/></w:tblBorders>'
        '<w:tblLayout w:type="fixed"/>'
        '<w:tblCellMar><w:left w:w="50" w:type="dxa"/><w:right w:w="50" w:type="dxa"/></w:tblCellMar>'
        f"</w:tblPr><w:tblGrid>{columns}</w:tblGrid>{row(grid.headers, heading=True)}{body}</w:tbl>"
    )
