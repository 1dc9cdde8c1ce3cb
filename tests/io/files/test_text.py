import gzip

import pytest

from skcfl import InputError, SkcflWarning
from skcfl.io.files.text import read_lines
from skcfl.io.weights.reading import read_file

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "text").write_bytes(content)
        return tmp_path / "text"

    return save


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "déjà vu"),
        ("cp1252", "“süß” – 5 €"),
        ("cp1251", "кошка спит на окне"),
        ("cp932", "猫が窓で寝ている①"),
        ("gbk", "今天早上我们坐火车去北京"),
        ("cp949", "고양이가 창가에서 잔다"),
        ("cp950", "貓在窗台上睡覺"),
    ],
)
def test_a_code_page_is_guessed_aloud_or_named(saved, encoding, words):
    lines = ["id,text,lm,tm", f"0,{words},-1.2345,0.98765"]
    path = saved("\r\n".join(lines).encode(encoding))
    with pytest.warns(SkcflWarning, match="guessed.*--encoding"):
        assert read_lines(path) == lines
    assert read_lines(path, encoding) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_needs_no_guess_wherever_a_chunk_ends(saved, monkeypatch, encoding):
    monkeypatch.setattr("skcfl.io.files.streams.CHUNK_BYTES", 3)
    text = 'a <meta charset="cp1251"> +AGE-\r\n\x1b[31m é 猫 😀\n'
    path = saved(text.encode(encoding))
    assert read_lines(path) == text.splitlines()
    _, found, codec = read_file(path)
    assert (found, found.encode(codec)) == (text, path.read_bytes())


def test_the_first_accent_may_come_late(saved, monkeypatch):
    monkeypatch.setattr("skcfl.io.files.streams.CHUNK_BYTES", 64)
    with pytest.warns(SkcflWarning, match="windows-1252"):
        assert read_lines(saved(b"plain\n" * 100 + b"caf\xe9"))[-1] == "café"


@pytest.mark.parametrize("content", [b"caf\xc3\xa9\nok\ncaf\xe9\n", b"a\nb\ncaf\xe9\ncaf\xc3\xa9"])
def test_a_stray_byte_in_utf8_is_refused_with_its_line(saved, content):
    with pytest.raises(InputError, match="line 3: the text is not valid utf-8"):
        read_lines(saved(content))


def test_a_named_encoding_overrules_and_must_exist(saved, noted):
    with noted("as you asked, but looks like UTF-8"):
        assert read_lines(saved("猫".encode("gbk")), "gbk") == ["猫"]
    for name in ("klingon", "base64"):
        with pytest.raises(InputError, match="is not an encoding"):
            read_lines(saved(b"a"), name)


def test_endless_blank_lines_are_refused_early(saved):
    with pytest.raises(InputError, match="blank lines in a row"):
        read_lines(saved(gzip.compress(b"\n" * (8 << 20), 1)))
