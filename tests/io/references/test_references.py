from io import StringIO

import pandas as pd
import pytest

from skcfl import InputError, SkcflWarning, read_nbest
from skcfl.io.references.reading import read_references
from skcfl.metrics import corpus_score

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")


@pytest.fixture
def file(tmp_path):
    def file(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return file


@pytest.fixture
def nbest(file):
    """Lists with these ids, each with the one candidate ``w<id>``."""
    return lambda *ids: file("lists", "".join(f"{i} ||| w{i} ||| f= 1\n" for i in ids))


def error_rate(path, references, **options):
    return corpus_score(read_nbest(path, references=references, metric="wer", **options))


def test_only_a_line_feed_ends_a_line(file):
    assert read_references(file("ref", "a\rb\nc\n")) == [["a\rb"], ["c"]]
    assert read_references(file("ref", "a\rb\rc\r")) == [["a"], ["b"], ["c"]]
    assert read_references(file("ref", "\ufeffa\x85\u2028b\r\n\r\nc")) == [
        ["a\x85\u2028b"],
        [""],
        ["c"],
    ]


def test_prefix_and_padding(file, tmp_path):
    file("ref0", "a b\nc d\n"), file("ref1", "\nc e\n")
    assert read_references(tmp_path / "ref") == [["a b"], ["c d", "c e"]]
    with pytest.raises(InputError, match=r"ref0 has 2, .*short has 1"):
        read_references([tmp_path / "ref0", file("short", "a\n")])


def test_cdec_form_gives_references_and_sources(file, nbest):
    path = file("ref", "s0 ||| w0\ns1 ||| x ||| w1\n")
    assert read_references(path) == [["w0"], ["x", "w1"]]
    assert read_nbest(nbest(0, 1), references=path).sources == ["s0", "s1"]
    assert read_nbest(nbest(0, 1), sources=path).sources == ["s0", "s1"]
    with pytest.raises(InputError, match="line 3: expected 'source"):
        read_references(file("ref", "s ||| a\ns ||| b\nc\n"))


def test_join_is_by_id(file, nbest):
    lines = file("ref", "".join(f"w{i}\n" for i in range(11)))
    with pytest.raises(InputError, match=r"3 lists, and 11 references.*no list: id 1, 3, 4"):
        read_nbest(nbest(10, 2, 10, 0), references=lines)
    with pytest.warns(SkcflWarning, match="skipped"):
        options = {"references": lines, "sources": lines, "metric": "wer", "skip_unmatched": True}
        lists = read_nbest(nbest(10, 2, 10, 0, 12, -1), **options)
    assert (lists.ids.tolist(), lists.sources) == ([0, 2, 10], ["w0", "w2", "w10"])
    assert corpus_score(lists) == 0


def test_list_without_a_reference(file, nbest):
    with pytest.raises(InputError, match=r"3 lists, and 1 references.*no reference: id 1, 2"):
        read_nbest(nbest(0, 1, 2), references=file("ref", "a b c\n"))


def test_ids_from_one_are_not_skipped_into_a_shifted_join(file, nbest):
    with pytest.raises(InputError, match="count from 1"):
        error_rate(nbest(1, 2, 3), file("ref", "w1\nw2\nw3\n"), skip_unmatched=True)


def test_blank_lines_at_the_end_count_only_if_a_list_needs_them(file, nbest):
    path = file("ref", "w0\n\n\n")
    assert error_rate(nbest(0), path) == 0
    assert error_rate(nbest(0, 1), path) == 100


@pytest.mark.parametrize("gap", [" ", "\t", " ||| "])
def test_string_ids_join_by_key(file, nbest, gap):
    assert error_rate(nbest("b", "a"), file("ref", f"a{gap}wa\nb{gap}wb\n")) == 0
    with pytest.raises(InputError, match="no reference: id c"):
        error_rate(nbest("b", "a", "c"), file("ref", f"a{gap}wa\nb{gap}wb\n"))


def test_string_ids_without_keys(noted, file, nbest):
    assert error_rate(nbest("01", "00"), file("ref", "w00\nw01\n")) == 0
    with noted("order in which the lists first appear"):
        assert error_rate(nbest("b", "a"), file("ref", "wb\nwa\n")) == 0
    with pytest.raises(InputError, match="not line numbers"):
        error_rate(nbest("b", "a"), file("ref", "wb\n"), skip_unmatched=True)


def test_fairseq_brings_its_own_sources_and_references(file):
    path = file(
        "out",
        "log\nS-7\tsie@@ ben\nT-7\tse@@ ven\nH-7\t-1\tsev@@ en\n"
        "S-2\tzwei\nT-2\ttwo\nH-2\t-1\ttwo\n",
    )
    assert read_nbest(path, strip_subwords=True).sources == ["zwei", "sieben"]
    assert error_rate(path, path, strip_subwords=True) == 0


def test_sockeye_joins_by_line_order(file):
    line = '{"sentence_id": %d, "translations": ["%s"], "scores": [1]}\n'
    assert error_rate(file("out", line % (1, "a") + line % (2, "b")), file("ref", "a\nb\n")) == 0


def test_subword_marks_are_refused_with_an_option(file):
    path, references = file("lists", "0 ||| ca@@ t ||| 1\n"), file("ref", "cat\n")
    with pytest.raises(InputError, match="--strip-subwords"):
        error_rate(path, references)
    assert error_rate(path, references, strip_subwords=True) == 0


def test_references_in_memory_point_to_with_references(nbest):
    with pytest.raises(InputError, match="with_references"):
        read_nbest(nbest(0, 1, 2), references=[["a", "b", "c"]])


@pytest.mark.parametrize("ids", [(0, 1, 2), (1, 2, 3), (1001, 1005, 1002)])
@pytest.mark.parametrize("gap", [" ", "\t", " ||| "])
def test_lines_may_begin_with_integer_ids(file, nbest, ids, gap):
    references = file("ref", "".join(f"{i}{gap}w{i}\n" for i in reversed(ids)))
    assert error_rate(nbest(*ids), references) == 0


@pytest.mark.parametrize(
    "lines", [["0 a"], ["0 a", "1 b", "one c"], ["1 a", "1 b", "2 c"], ["7 a", "8 b", "0 c"]]
)
def test_sentences_that_begin_with_a_number_keep_it(file, lines):
    lists = file("lists", "".join(f"{i} ||| {line} ||| f= 1\n" for i, line in enumerate(lines)))
    assert error_rate(lists, file("ref", "\n".join(lines))) == 0


def test_data_in_memory_is_not_taken_for_paths(nbest):
    with pytest.raises(InputError, match=r"got a data frame.*from_frame"):
        read_nbest(pd.DataFrame({"id": [0], "f": [1.0]}))
    with pytest.raises(InputError, match="file of references, got StringIO"):
        read_nbest(nbest(0), references=StringIO("w0\n"))


@pytest.mark.parametrize(
    ("lines", "doubt"),
    [
        ("utt{0}\tw{0}\n", "looks like an id .utt0, utt1, utt2 and 3 more"),
        ("10{0} w{0}\n", "looks like an id"),
        ("a w{0}\tthe w{0}\n", "has columns"),
        ('{{"id": {0}, "text": "w{0}"}}\n', "looks like JSON"),
    ],
)
def test_a_table_is_not_taken_for_sentences(file, nbest, lines, doubt):
    with pytest.raises(InputError, match=doubt):
        error_rate(nbest(*range(6)), file("ref", "".join(map(lines.format, range(6)))))


def test_numbers_alone_are_no_ids(file):
    assert read_references(file("ref", "1\n2\n3\n5\n8\n13\n"))[-1] == ["13"]


def test_references_that_count_from_one_cannot_be_skipped_into_place(file, nbest):
    shifted = file("ref", "".join(f"{i + 1}\tw{i}\n" for i in range(6)))
    with pytest.raises(InputError, match="do the references count from 1"):
        error_rate(nbest(*range(6)), shifted, skip_unmatched=True)
