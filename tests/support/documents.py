"""Files in each format, written by the libraries that other programs use for it."""

import base64
import io

import docx
import odfdo
import openpyxl
import pptx
from fpdf import FPDF


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def rich_text(text):
    """As WordPad writes it."""
    body = "".join(char if char.isascii() else rf"\'{char.encode('cp1252').hex()}" for char in text)
    return r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 hidden;}}\pard\f0 " + body + r"\par}"


def pdf(*pages, password=None):
    document = FPDF()
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    document.set_font("helvetica")
    for text in pages:
        document.add_page()
        document.rect(10, 100, 50, 50)
        if text:
            document.multi_cell(0, text=text)
    return bytes(document.output())


def word(text):
    document = docx.Document()
    document.add_heading("Billing")
    document.add_paragraph(text)
    return saved(document)


def workbook(text):
    document = openpyxl.Workbook()
    document.active.append(["Rule", "Owner"])
    document.active.append([text, "finance"])
    return saved(document)


def slides(*texts):
    document = pptx.Presentation()
    for text in texts:
        document.slides.add_slide(document.slide_layouts[1]).placeholders[1].text = text
    return saved(document)


def open_text(text):
    document = odfdo.Document("text")
    document.body.append(odfdo.Paragraph(text))
    return saved(document)


def open_sheet(text):
    document, table = odfdo.Document("spreadsheet"), odfdo.Table("Rules")
    table.set_values([["Rule"], [text]])
    document.body.clear()
    document.body.append(table)
    return saved(document)


def open_slides(text):
    document, page = odfdo.Document("presentation"), odfdo.DrawPage("one")
    page.append(odfdo.Frame.text_frame(text, size=("10cm", "5cm")))
    document.body.clear()
    document.body.append(page)
    return saved(document)


def as_file(filename, content, **more):
    """The arguments of source.import."""
    data = content.encode() if isinstance(content, str) else content
    encoded = base64.b64encode(data).decode()
    return {"title": filename, "filename": filename, "content_base64": encoded, **more}
