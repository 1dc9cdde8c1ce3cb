import bz2
import csv
import gzip
import io
import lzma

import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from skcfl import InputError
from skcfl.io.table import Table, positions_of, read_table, write_csv
from skcfl.io.table.delimited import delimited_blocks

PLAIN = 'id,text,value\n0,"Grüße, Welt",0.5\n1,"say ""hi""",-12.25\n'
ROWS = [("0", "Grüße, Welt", 0.5), ("1", 'say "hi"', -12.25)]
SEMICOLONS = 'id;text;value\n0;Grüße, Welt;0,5\n1;"say ""hi""";-12,25\n'


def read(source):
    table = read_table(source, ["id", "text", "value"])
    id_, text, value = (table.find(name, [name]) for name in ["id", "text", "value"])
    return list(zip(table.texts(id_), table.texts(text), table.numbers(value), strict=True))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


VARIANTS = {
    "plain": PLAIN,
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "unusual sep line": "sep=:\n" + SEMICOLONS.replace(";", ":"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "quoted decimal commas": PLAIN.replace("0.5", '"0,5"').replace("-12.25", '"−12,25"'),
    "spaces after commas": 'id, text, value\n0, "Grüße, Welt", 0.5\n1, "say ""hi""", -12.25',
    "CR LF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16 BE without a mark": PLAIN.encode("utf-16-be"),
    "UTF-32": PLAIN.encode("utf-32"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "header case": PLAIN.replace("id,text,value", " ID,Text ,VALUE"),
    "header again in capitals": PLAIN.replace("\n1,", "\nID,TEXT,VALUE\n1,"),
    "title rows": 'Text,,\n"Export; of May, by hand\n\n' + PLAIN,
    "empty rows": "\n,,\n" + PLAIN.replace("\n1,", "\n,,\n\n1,") + " , ,\n",
    "empty columns": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "joined exports": PLAIN.replace("\n1,", "\n\ufeffid,text,value\n1,"),
    "gzip": gzip.compress(PLAIN.encode("utf-16")),
    "xz": lzma.compress(PLAIN.encode()),
    "bzip2": bz2.compress(PLAIN.encode()),
}


@pytest.mark.filterwarnings("ignore:.*guessed to be windows-1252")
@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_variants_read_alike(saved, variant):
    assert read(saved(VARIANTS[variant])) == ROWS


def test_typed_sources_read_alike(saved):
    frame = pd.read_csv(io.StringIO(PLAIN))
    polars = pl.from_dict(frame.to_dict("list"))
    for source in [frame, frame.set_index("id"), polars, polars.lazy(), polars.to_arrow()]:
        assert read(source) == ROWS
    for content in [
        frame.to_json(orient="records", lines=True),
        "// exported\n" + frame.to_json(orient="records", lines=True),
        frame.to_json(orient="records", indent=2),
        frame.to_parquet(),
        gzip.compress(frame.to_parquet()),
    ]:
        assert read(saved(content)) == ROWS


def test_unquoted_tsv_keeps_its_quotes_and_rows(saved):
    texts = ['"Stop', "he said", 'now"']
    content = "id\ttext\tvalue\n" + "".join(f"0\t{text}\t1\n" for text in texts)
    assert [text for _, text, _ in read(saved(content))] == texts


def test_quoted_tsv_may_hold_line_breaks(saved):
    assert read(saved('id\ttext\tvalue\n0\t"a\nb"\t1\n')) == [("0", "a\nb", 1)]


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["1,234"], [1.234]),
        (",", ["1.234"], [1.234]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (",", ["0.5", "1,234"], [0.5, 1234]),
        (";", ["1.234", "0,5"], [1234, 0.5]),
        (",", ["(3.5)", "TRUE", "2-", "-$1,200.5", "3 €"], [-3.5, 1, -2, -1200.5, 3]),
        (";", ["12%", "58,23 %", "–4", "'3"], [0.12, 0.5823, -4, 3]),
        (",", ["1,234", "0,5"], [1.234, 0.5]),
        (";", ["1.234,5", "2.000", "1 000,5", "1'000"], [1234.5, 2000, 1000.5, 1000]),
        (",", ["1,234,567", "1E-3", "+.5", "４"], [1234567, 0.001, 0.5, 4]),
    ],
)
def test_numbers_follow_the_tables_decimal_mark(saved, separator, cells, values):
    content = "id,text,value\n".replace(",", separator)
    content += "".join(f'0{separator}a{separator}"{cell}"\n' for cell in cells)
    assert [value for _, _, value in read(saved(content))] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,text,value\n0,a,"1,234"\n', "line 2: 1,234 is ambiguous"),
        ("id;text;value\n0;a;7\n0;a;1.234\n", "line 3: 1.234 is ambiguous"),
        ("id;text;value\n0;a;1.234\n0;a;0,5\n0;a;0.5\n", "line 2: 1.234 is ambiguous"),
        ("id,text,value\n0,a,0,5\n", "line 2: the row has 4 cells, but the header has 3"),
        ('Title\nid,text,value\n0,"a\nb",1\n\n1,c,1_0\n', "line 6: value is '1_0'"),
        ('id,text,value\n0,"a,1\n1,b,2\n', "line 2: the quotes"),
        ("id,text,value,Value\n0,a,1,2\n", "'value' and 'Value' could each be"),
        (b"id,text,value\n0,\xc3\xa9,1\n1,\xe9,1\n", "line 3: the text is not valid utf-8"),
        (PLAIN.encode("utf-16")[:-1], "not valid utf-16"),
        (gzip.compress(PLAIN.encode())[:-9], "truncated"),
        ('{"id": 0}\n{"id": 1, "id": 2}\n', "line 2: id is a duplicate"),
        ('{"id": 0}\n[1]\n', "line 2: expected an object"),
        ('{"id": ' + "[" * 5000, "nested"),
        (b"PK\x03\x04", "or as CSV"),
        (b"PAR1 and no more", "Parquet file cannot be read"),
        ("\n \n", "is empty"),
    ],
    ids=range(16),
)
def test_refusals_name_the_file_the_line_and_the_cause(saved, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(saved(content))


def test_blocks_stream_and_keep_their_lines_and_decimal_mark(monkeypatch):
    monkeypatch.setattr("skcfl.io.table.delimited.BLOCK_CHARACTERS", 20)
    lines = iter(["id,v\n", '0,"0,5"\n', "\n", '"a\n', 'b",1\n', *["2,1.000\n"] * 50])
    blocks = delimited_blocks(lines, "t", ["id", "v"])
    first = [next(blocks) for _ in range(3)]
    assert [n for block in first for n in block.lines] == [2, 4, 6, 7]
    assert [x for block in first for x in block.numbers("v")] == [0.5, 1, 1000, 1000]
    assert len(list(lines)) > 40


def column(*cells):
    return Table.from_rows("t", enumerate({"c": cell} for cell in cells))


@pytest.mark.parametrize(
    "day",
    ["2025-03-25", "25/03/2025", "3/25/25", "25.03.2025", "25 Mar 2025", "2025/3/25", "20250325"],
)
def test_dates_in_their_usual_spellings(day):
    assert column(day).times("c").tolist() == [1742860800]


def test_one_date_settles_the_order_of_day_and_month():
    assert column("01/04/2025", "31/03/2025").times("c") @ [1, -1] == 86400
    assert column("04/01/2025", "03/31/2025").times("c") @ [1, -1] == 86400
    for cells in [["01/04/2025"], ["31/03/2025", "03/31/2025"], ["March"], ["10:30"]]:
        with pytest.raises(InputError, match=r"t, line .: c is .*date"):
            column(*cells).times("c")


def test_flags_ids_and_joins(saved):
    assert column("x", None, True, 0, "No", 1.0).flags("c").tolist() == [1, 0, 1, 0, 0, 1]
    assert column(1.0, 2).ids("c").tolist() == [1, 2]
    assert read_table(saved("a,b,c\n007,7,1.0\n7,8,2.0\n")).ids("a").tolist() == ["007", "7"]
    assert positions_of([7, 9], ["8", "7"]).tolist() == [1, -1]
    with pytest.raises(InputError, match=r"line 0.*rounded"):
        column(2.0**60).ids("c")


def test_nested_keys_and_rows_made_by_a_function():
    table = column({"a": {"b": 2}, "n": 2}, None, '{"a": {"b": 3}}')
    assert table.take([0, 2]).numbers(table.find("reward", [], "c.a.b")).tolist() == [2, 3]
    with pytest.raises(InputError, match=r"no column 'c.z'"):
        table.find("reward", [], "c.z")
    made = table.take([2, 0]).expanded(lambda record: [{"k": 0}, {"k": 1}])
    assert made.values("k") == [0, 1, 0, 1]
    assert made.place(1) == "t, line 2"


def test_a_folder_of_parquet_parts(tmp_path):
    for n in (2, 10):
        (tmp_path / "day=1").mkdir(exist_ok=True)
        pl.DataFrame({"id": [n]}).write_parquet(tmp_path / "day=1" / f"part.{n}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert list(read_table(tmp_path).records()) == [
        (0, {"id": 2, "day": 1}),
        (1, {"id": 10, "day": 1}),
    ]


def test_a_second_sheet_of_the_table_is_not_dropped(tmp_path):
    frame = pd.read_csv(io.StringIO(PLAIN))
    for second, name in [
        (pd.DataFrame({"note": ["a"]}), "one.xlsx"),
        (frame.iloc[:, :-1], "two.xlsx"),
    ]:
        with pd.ExcelWriter(tmp_path / name, engine="openpyxl") as book:
            second.to_excel(book, sheet_name="March")
            frame.to_excel(book, sheet_name="April")
    assert read(tmp_path / "one.xlsx") == ROWS
    with pytest.raises(InputError, match="sheets 'March' and 'April'"):
        read(tmp_path / "two.xlsx")


TEXT = st.text(st.sampled_from("=+-@'\"\t\r\n ,;|a1é\0\ufeff\u2028"), max_size=6) | st.text()


@given(st.lists(st.tuples(TEXT, TEXT, st.floats(allow_nan=False)), min_size=1, max_size=20))
@example([("\ufeff", "a\n\ufeffb", 0.0)])
def test_written_text_is_no_formula_and_reads_back(saved, rows):
    stream = io.BytesIO()
    write_csv(stream, ["id", "text", "value"], rows)
    assert read(saved(stream.getvalue())) == rows
    for cells in csv.reader(io.StringIO(stream.getvalue().decode(), newline="")):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells[:2])
        assert not any(cell.startswith(tuple("\t\r")) for cell in cells[:2])


def test_tsv_with_no_quoting_keeps_the_quotes_around_a_whole_cell(saved):
    table = saved('id\ttext\tvalue\n0\t"Hello"\t1\n1\tsay "hi"\t2\n')
    assert [text for _, text, _ in read(table)] == ['"Hello"', 'say "hi"']


def test_quoted_tsv_may_hold_indented_code(saved):
    table = saved('id\tvalue\ttext\n0\t1\t"if a:\n\tif b:\n\t\tc"\n')
    assert read(table) == [("0", "if a:\n\tif b:\n\t\tc", 1)]
