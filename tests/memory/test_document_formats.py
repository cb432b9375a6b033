"""Files lose nothing silently."""

import io
import json
from datetime import time
from email.message import EmailMessage

import docx
import odfdo
import openpyxl
import pptx
import pytest
import xlwt
from django.core.files.uploadedfile import SimpleUploadedFile
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.memory.test_documents import passages, zipped
from tests.support.documents import as_file, saved

NEVER = "You must never restart the primary."


def text_of(person, filename, content):
    return "\n".join(each["text"] for each in passages(person, filename, content))


def bold_open_text():
    document, paragraph = odfdo.Document("text"), odfdo.Paragraph(NEVER)
    document.insert_style(
        odfdo.Style("text", name="strong", area="text", bold=True), automatic=True
    )
    paragraph.set_span("strong", regex="never")
    document.body.append(paragraph)
    return saved(document)


def slide_notes():
    document = pptx.Presentation()
    slide = document.slides.add_slide(document.slide_layouts[1])
    slide.notes_slide.notes_text_frame.text = NEVER
    return saved(document)


def word_comment():
    document = docx.Document()
    document.add_comment(document.add_paragraph("Restart it.").runs, text=NEVER, author="Ops")
    return saved(document)


def old_workbook():
    document = xlwt.Workbook()
    document.add_sheet("Rules").write(0, 0, NEVER)
    return saved(document)


def workbook(*cells):
    document = openpyxl.Workbook()
    document.active.append(cells)
    return saved(document)


def email():
    message = EmailMessage()
    message.set_content(NEVER, cte="base64")
    return bytes(message)


def book():
    package = '<p><item id="a" href="one.xhtml"/><itemref idref="a"/></p>'
    container = '<c><rootfile full-path="book/content.opf"/></c>'
    members = {"book/content.opf": package, "book/one.xhtml": f"<p>{NEVER}</p>"}
    return zipped(**members, **{"META-INF/container.xml": container})


def notebook():
    plot = {"data": {"image/png": "iVBORw0KGgo" * 9000}}
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": [f"# {NEVER}"], "outputs": [plot]}]}
    )


@pytest.mark.parametrize(
    ("filename", "write"),
    [
        ("a.odt", bold_open_text),
        ("a.pptx", slide_notes),
        ("a.docx", word_comment),
        ("a.xls", old_workbook),
        ("a.xlsm", lambda: workbook(NEVER)),
        ("a.eml", email),
        ("a.epub", book),
        ("a.ipynb", notebook),
    ],
)
def test_all_of_the_text_is_read_and_nothing_else(writer, filename, write):
    text = text_of(writer, filename, write())
    assert NEVER in text
    assert len(text) < 200


def test_a_time_of_day_has_no_date(writer):
    assert "| Opens | 09:30:00 |" in text_of(writer, "a.xlsx", workbook("Opens", time(9, 30)))


def test_escapes_in_json_are_read_as_letters(writer):
    assert "Übersicht 概要" in text_of(writer, "a.json", json.dumps({"title": "Übersicht 概要"}))


def test_a_right_to_left_pdf_is_read_in_its_own_order(writer):
    def stream(text):
        (made := DecodedStreamObject()).set_data(text.encode())
        return made

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    word, document = "שלום", PdfWriter()
    codes = "".join(f"<{65 + n:02X}> <{ord(letter):04X}>\n" for n, letter in enumerate(word))
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    font[NameObject("/ToUnicode")] = stream(f"4 beginbfchar\n{codes}endbfchar")
    page = document.add_blank_page(200, 200)
    page[NameObject("/Resources")] = named(Font=named(F=font))
    # A page draws from left to right, so the last letter comes first.
    page.replace_contents(stream("BT /F 12 Tf 20 100 Td (DCBA) Tj ET"))
    document.write(file := io.BytesIO())
    assert text_of(writer, "a.pdf", file.getvalue()) == word


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy. Nasazení běží každé úterý ráno."),
        ("cp1251", "Развёртывание идёт только по вторникам. Не перезапускайте основную базу."),
        ("cp1254", "Dağıtım yalnızca salı günleri yapılır. Ana veritabanını yeniden başlatmayın."),
        ("shift_jis", "デプロイは火曜日だけです。本番のデータベースを再起動しないでください。"),
        ("gbk", "部署只在星期二进行。请不要重新启动主数据库。测试库的端口已经更改。"),
    ],
)
def test_another_encoding_is_read_and_named(writer, encoding, text):
    imported = writer.api("source.import", **as_file("a.txt", text.encode(encoding)))
    assert writer.api("source.inspect", id=imported["id"])["passages"][0]["text"] == text
    assert imported["warnings"][0].startswith("It was read as")


def test_a_declared_or_a_given_encoding_is_believed(writer):
    page = '<meta charset="windows-1251"><p>Да</p>'.encode("cp1251")
    assert text_of(writer, "a.html", page) == "Да"
    given = writer.api(
        "source.import", **as_file("a.txt", "Да".encode("koi8-r"), encoding="koi8-r")
    )
    assert writer.api("source.inspect", id=given["id"])["passages"][0]["text"] == "Да"
    assert "encoding" in writer.api.refusal("source.import", **as_file("b", "a", encoding="no"))[1]


@pytest.mark.parametrize(
    ("filename", "content", "cause"),
    [
        ("a.msg", b"\xd0\xcf\x11\xe0" + bytes(500), "Outlook message"),
        ("a.pdf", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
    ],
)
def test_what_cannot_be_read_gets_its_true_cause(writer, filename, content, cause):
    assert cause in writer.api.refusal("source.import", **as_file(filename, content))[1]


def test_two_files_of_one_name_both_stay_unless_one_is_chosen_to_replace(writer, teammate):
    def upload(person, text, **form):
        file = SimpleUploadedFile("README.md", text.encode())
        person.browser.post("/brains/shop/sources/upload/", {"files": [file], **form})
        return [(each["title"], each["version"]) for each in person.api("source.list")["items"]]

    upload(writer, "The shop sells tea.")
    assert upload(writer, "The shop sells coffee.", replace="on") == [("README.md", 2)]
    assert upload(teammate, "A blog.") == [("README.md (teammate)", 1), ("README.md", 2)]
    old, new = writer.brain.sources.filter(author=writer.user).order_by("version")
    for one, other in ((old, new), (new, old)):
        assert other.get_absolute_url() in writer.browser.get(one.get_absolute_url()).text


def test_replacing_takes_ones_own_file_of_that_very_name(writer):
    for text, replace in (
        ("Port is 1111.", False),
        ("Lunch is soup.", False),
        ("Port 2222.", True),
    ):
        last = writer.api("source.import", **as_file("plan.md", text, replace=replace))
    assert (last["title"], last["version"]) == ("plan.md", 2)
    assert writer.api.recalled("lunch") == ["Lunch is soup."]


def test_hidden_sheets_and_formulas_without_a_value_are_named(writer):
    document = openpyxl.Workbook()
    document.active.append(["Total", "=1+2"])
    document.create_sheet("Pay").append(["Kestrel earns most."])
    document["Pay"].sheet_state = "hidden"
    hidden, formulas = writer.api("source.import", **as_file("a.xlsx", saved(document)))["warnings"]
    assert (hidden, formulas[:13]) == ("Its hidden sheets were left out: Pay.", "Some formulas")
    assert writer.api.recalled("kestrel") == []
