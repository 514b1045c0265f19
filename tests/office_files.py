"""Word files and workbooks for tests, and a reader of Word's tracked changes that shares no code with the product."""

import io
import itertools
import zipfile
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import openpyxl

MAIN = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
W = f"{{{MAIN}}}"


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def bold(text):
    return run(text, "<w:b/>")


def link(text):
    return f'<w:hyperlink r:id="link">{run(text)}</w:hyperlink>'


def paragraph(*parts):
    """Of elements, and of plain words."""
    return f"<w:p>{''.join(part if part.startswith('<') else run(part) for part in parts)}</w:p>"


def table(*cells):
    return f"<w:tbl><w:tr>{''.join(f'<w:tc>{cell}</w:tc>' for cell in cells)}</w:tr></w:tbl>"


NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'


def word_file(*body, footnote="<w:p/>", comment="<w:p/>"):
    def part(root, content):
        return f'<w:{root} xmlns:w="{MAIN}" xmlns:r="{RELATIONS}">{content}</w:{root}>'

    def relations(**targets):
        listed = (f'<Relationship Id="{k}" Type="{RELATIONS}/{k}" Target="{v}"/>' for k, v in targets.items())
        space = "http://schemas.openxmlformats.org/package/2006/relationships"
        found = f'<Relationships xmlns="{space}">{"".join(listed)}</Relationships>'
        return found.replace('/link"', '/hyperlink" TargetMode="External"')

    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml"
    kinds = {"document": "document.main", "footnotes": "footnotes", "comments": "comments"}
    types = "".join(f'<Override PartName="/word/{k}.xml" ContentType="{kind}.{v}+xml"/>' for k, v in kinds.items())
    types += '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">{types}'
            "</Types>",
            "_rels/.rels": relations(officeDocument="word/document.xml"),
            "word/_rels/document.xml.rels": relations(
                footnotes="footnotes.xml", comments="comments.xml", link="https://example.com/"
            ),
            "word/document.xml": part("document", f"<w:body>{''.join(body)}</w:body>"),
            "word/footnotes.xml": part("footnotes", f'<w:footnote w:id="2">{footnote}</w:footnote>'),
            "word/comments.xml": part("comments", f'<w:comment w:id="0" w:author="editor">{comment}</w:comment>'),
        }
    )


def _content(node, dropped, within=()):
    """Each character and each other element, with the formatting and the elements that it lies in."""
    for child in node:
        name, is_ours = child.tag.removeprefix(W), child.get(f"{W}author") == "dlsm"
        if is_ours:
            yield from [] if name == dropped else _content(child, dropped, within)
        elif name == "r":
            style = tuple(p.tag.removeprefix(W) for p in child.iterfind(f"{W}rPr/*"))
            yield from _content((part for part in child if part.tag != f"{W}rPr"), dropped, (*within, *style))
        elif name == "hyperlink":
            yield from _content(child, dropped, (*within, "link"))
        elif name in ("t", "delText"):
            assert (name == "delText") <= (dropped == "ins"), "deleted text outside a deletion"
            yield from ((character, within) for character in child.text or "")
        else:
            yield ElementTree.tostring(child, encoding="unicode"), within


def paragraphs(data, accept):
    """For each paragraph its content, once our changes are accepted or rejected."""
    parts = (ElementTree.fromstring(unzipped(data)[f"word/{name}.xml"]) for name in ("document", "footnotes"))
    return [list(_content(p, "del" if accept else "ins")) for part in parts for p in part.iter(f"{W}p")]


def accepted(data):
    """The paragraphs that have text, as `<b>bold</b>` and `<link>a link</link>`, with `^` for any other element."""

    def spell(content):
        for within, own in itertools.groupby(content, lambda item: item[1]):
            text, name = "".join(raw if len(raw) == 1 else "^" for raw, _ in own), " ".join(within)
            yield f"<{name}>{text}</{name}>" if name else text

    return ["".join(spell(content)) for content in paragraphs(data, accept=True) if content]


def workbook(rows, change=id):
    """A workbook of one sheet, after `change` was called with it."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(data := io.BytesIO())
    return data.getvalue()


def opened(data):
    return openpyxl.load_workbook(io.BytesIO(data), rich_text=True)


def cells(data):
    return [list(row) for row in opened(data).active.values]
