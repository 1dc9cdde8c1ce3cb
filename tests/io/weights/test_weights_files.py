import gzip
import json
import random
import warnings
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skcfl import InputError, NBest, SkcflWarning, read_nbest, read_weights, write_weights
from skcfl.cli.weights_output import check_can_save, save_weights, weights_format_option
from skcfl.features.computed import with_text_features
from skcfl.io.weights.writing import WRITERS
from skcfl.linear.names import SparseWeights, weight_vector

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")

MOSES = """# für tests
[feature]
KENLM name=LM0 order=3

[weight] # tuned
LM0=  0.500000 # was 0.4
TM0= 0.2\t0.30
Unknown0= 1

[threads]
4
"""
OLD_MOSES = "[weight-d]\n0.1\n0.2\n\n[weight-l]\n#lm\n0.5\n[weight-t]\n1\n2\n[weight-w]\n-1\n[v]\n0"
JOSHUA = "tm = thrax -owner pt\ntop-n = 300\npop-limit=100\n\n# weights\nlm_0 1\nOOVPenalty 100"
NAMED = {"LM0": 0.5, "TM0_0": 0.2, "TM0_1": 0.3}
BARE = {"x0": 0.5, "x1": -0.002}
SAMPLES = {
    '{"LM0": 0.5, "TM0_0": 0.2, "TM0_1": 3e-1}': NAMED,
    MOSES: NAMED | {"Unknown0": 1},
    OLD_MOSES: {"d_0": 0.1, "d_1": 0.2, "lm": 0.5, "tm_0": 1, "tm_1": 2, "w": -1},
    "LM0= 0.5\nTM0= 0.2\nTM0= 0.3\n": NAMED,
    "LM0= 0.5 TM0= 0.2 0.3\n": NAMED,
    "LM0: 0.5\nTM0: 0.2 0.3\n": NAMED,
    "0.5 -2e-3 \n": BARE,
    "0.5\n-2e-3\n": BARE,
    "[0.5, -2e-3]": BARE,
    "0.5 -2e-3\n0 0\n1 1\n": BARE,
    "# cdec\nLM0\t0.5\nTM0_0=0.2\nTM0_1 = 0.3 # new\n": SparseWeights(NAMED),
    "w_# 1\nw_= 2\nw_: 3\nTM:lex(f|t) 4\nr=[X]=5\nw_a\u00a0b 6\n": SparseWeights(
        {"w_#": 1, "w_=": 2, "w_:": 3, "TM:lex(f|t)": 4, "r=[X]": 5, "w_a\u00a0b": 6}
    ),
    JOSHUA: SparseWeights({"lm_0": 1, "OOVPenalty": 100}),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")

    def save(content, name="start"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
def test_formats_are_recognised_by_content(saved, text):
    windows = text.replace("\n", "\r\n")
    encoded = [windows.encode(each) for each in ["utf-8-sig", "utf-16"]]
    detected = [read_weights(saved(c)) for c in [text, gzip.compress(text.encode()), *encoded]]
    for weights in [*detected, read_weights(saved(windows.encode("cp1252")), encoding="cp1252")]:
        assert list(weights.items()) == list(SAMPLES[text].items())
        assert isinstance(weights, SparseWeights) == isinstance(SAMPLES[text], SparseWeights)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lm=0\ntm=1\nlm=0.3\n", "line 3: lm is a duplicate; line 1"),
        ("lm=0\nlm=0.3\n", "line 2: lm is a duplicate"),
        ("lm= 0\ntm= 1\nlm= 0.3\n", "line 3: lm is a duplicate"),
        ("[weight]\nlm= 0\nlm= 0.3\n", "line 3: lm is a duplicate"),
        ("tm= 1 2\ntm_1 3\n", "line 2: tm_1 is a duplicate"),
        ('{"lm": 0, "lm": 0.3}', "lm is a duplicate"),
        ("lm 1\nInf -inf\n", "line 2: the weight of Inf is -inf"),
        ("[weight]\ntm= 1 NaN\n", "line 2: the weight of tm_1 is NaN"),
        ("lm 1e999", "the weight of lm is 1e999"),
        ("lm 0,5", "the weight of lm is 0,5"),
        ("lm=0.5\ntm=oops\nwp 1\n", "line 2: the weight of tm is oops"),
        ("lm = 0.5\ntm = oops\nwp 1\n", "line 2: the weight of tm is oops"),
        *[
            (f'{{"lm": {v}}}', "weight of lm")
            for v in ["NaN", "1e999", "true", '"1"', "[1]", "null"]
        ],
        ("lm 1\ntm\n", "line 2: expected `name value`"),
        ("[weight]\nlm=\n", "line 2: expected `Name= value`"),
        ("1 2\n3 4\n", "line 2: weights without names"),
        ("[feature]\nKENLM\n", "holds no weights"),
        ("", "holds no weights"),
        ("{}", "holds no weights"),
    ],
)
def test_refusals_name_the_weight(saved, text, message):
    with pytest.raises(InputError, match=f"start.*{message}"):
        read_weights(saved(text))


def test_weights_that_a_config_keeps_elsewhere_must_be_there(saved):
    with pytest.raises(InputError, match=r"more weights in sparse.txt"):
        read_weights(saved(MOSES + "[weight-file]\nsparse.txt\n"))


def test_weights_meet_the_lists_by_name(saved, noted):
    lists = NBest([[[1, 2, 3]]], feature_names=["tm_0", "tm_1", "lm"])
    assert weight_vector(read_weights(saved("lm= 3\ntm= 1 2")), lists).tolist() == [1, 2, 3]
    assert weight_vector(read_weights(saved("1 2 3")), lists).tolist() == [1, 2, 3]
    with noted("count as 0: lm"):
        assert weight_vector(read_weights(saved("tm_1 2\ntm_0 1")), lists).tolist() == [1, 2, 0]
    with pytest.raises(InputError, match=r"tm has 2 value\(s\) in the lists but 1 weight"):
        weight_vector(read_weights(saved("lm= 3\ntm= 1")), lists)
    with pytest.raises(InputError, match="features that the lists lack: price"):
        weight_vector({"lm": 3, "tm_0": 1, "tm_1": 2, "price": -1, "idle": 0}, lists)
    with noted("do nothing: Unknown"):
        unprinted = read_weights(saved("lm= 3\ntm= 1 2\nUnknown= 1"))
        assert weight_vector(unprinted, lists).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"no weight: lm\..*lack: LM"):
        weight_vector(read_weights(saved("LM 3\ntm_0 1\ntm_1 2")), lists)


@pytest.mark.parametrize(
    ("name", "options", "text"),
    [
        ("w.INI", {}, "[weight]\nLM0= 0.5\nTM0= 0.2 0.3\n"),
        ("run1.dense", {}, "LM0= 0.5\nTM0= 0.2\nTM0= 0.3\n"),
        ("init.opt", {}, "0.5 0.2 0.3\n0 0 0\n1 1 1\n"),
        ("w.weights", {}, "LM0 0.5\nTM0_0 0.2\nTM0_1 0.3\n"),
        ("weights.txt", {"format": "row"}, "0.5 0.2 0.3\n"),
        ("w.other", {}, json.dumps(NAMED, indent=2) + "\n"),
    ],
)
def test_the_format_is_named_or_follows_the_extension(tmp_path, name, options, text):
    write_weights(NAMED, tmp_path / name, **options)
    write_weights(NAMED, tmp_path / f"{name}.gz", **options)
    assert (tmp_path / name).read_text() == text
    assert gzip.decompress((tmp_path / f"{name}.gz").read_bytes()).decode() == text


VALUES = st.floats(allow_nan=False, allow_infinity=False)
USUAL_NAMES = st.builds(
    str.__add__, st.sampled_from(["a", "a_0", "TM:é|"]), st.just("_0") | st.just("_1") | st.just("")
)
ODD_NAMES = st.text(st.sampled_from('a1_=#:[]{" \n'), max_size=3) | st.text(max_size=3)


@pytest.mark.parametrize("format", WRITERS)
@given(weights=st.dictionaries(USUAL_NAMES, VALUES, min_size=1))
def test_write_then_read_is_the_identity(saved, format, weights):
    write_weights(weights, path := saved(""), format=format)
    if format in ("row", "moses-opt"):
        assert list(read_weights(path).values()) == list(weights.values())
    else:
        assert read_weights(path) == weights


@pytest.mark.parametrize("format", ["json", "name-value", "moses-ini", "moses-dense"])
@given(weights=st.dictionaries(ODD_NAMES, VALUES, min_size=1, max_size=3))
def test_odd_names_read_back_or_leave_the_old_file(saved, format, weights):
    path = saved("old")
    try:
        with warnings.catch_warnings(action="ignore"):
            write_weights(weights, path, format=format)
    except InputError:
        assert format != "json"
        assert path.read_text() == "old"
    else:
        assert read_weights(path) == weights


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("template", "weights", "old", "new"),
    [
        (MOSES, NAMED | {"TM0_0": -1.25}, "0.2\t", "-1.25\t"),
        (OLD_MOSES, {"tm_0": 1, "tm_1": 7}, "\n2\n", "\n7.0\n"),
        (JOSHUA, {"OOVPenalty": 0.5}, "Penalty 100", "Penalty 0.5"),
        ("1 2\n-5 -5\n5 5\n", {"a": 1, "b": 3}, "1 2", "1 3.0"),
    ],
    ids=["moses", "old moses", "joshua", "init.opt"],
)
def test_a_template_changes_only_in_its_weights(
    saved, template, weights, old, new, encoding, line_end
):
    path = saved(template.replace("\n", line_end).encode(encoding))
    write_weights(weights, path, template=path, encoding=encoding if encoding == "cp1252" else None)
    assert path.read_bytes() == template.replace(old, new).replace("\n", line_end).encode(encoding)


def test_new_sparse_weights_are_added_to_a_template(noted, saved):
    path = saved(MOSES)
    with noted("were added: wt_a~b"):
        write_weights(NAMED | {"wt_a~b": 2, "wt_c~d": 0}, path, template=path)
    assert path.read_text("utf-8") == MOSES.replace("0= 1\n", "0= 1\nwt_a~b= 2.0\n")
    for name in ["word_1984", "word_2001"]:
        with noted(f"were added: {name}"):
            write_weights(NAMED | {"word_1984": 1, name: 1}, path, template=path)


@pytest.mark.parametrize(
    ("weights", "template", "format", "message"),
    [
        (NAMED | {"TM0_2": 1}, MOSES, None, r"TM0 has 3 value\(s\).* but 2 weight"),
        (NAMED | {"LM1": 1}, MOSES, None, "no place for these weights: LM1"),
        (NAMED, JOSHUA, None, "no place for these weights: LM0"),
        (NAMED, MOSES, "json", "one or the other"),
        (NAMED, None, "yaml", "no weights format 'yaml'"),
        ({"a b": 1}, None, "name-value", "cannot hold these feature names: 'a b'"),
        ({"a#b": 1}, None, "moses-ini", "cannot hold these feature names: 'a#b'"),
        ({"text.word:a": 1}, None, "row", "holds no names"),
        ({"lm": float("inf")}, None, None, "weight of lm is inf"),
    ],
)
def test_what_cannot_be_written_is_refused(saved, tmp_path, weights, template, format, message):
    with pytest.raises(InputError, match=message):
        write_weights(weights, tmp_path / "w", template=template and saved(template), format=format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("start", "output", "format", "begins"),
    [
        (MOSES, "new.ini", None, "# für"),
        (MOSES, "moses.ini.tuned", None, "# für"),
        (MOSES, "new.json", None, "{"),
        (MOSES, "new.ini", "row", "0.5"),
        (JOSHUA + "\nLM0 1\nTM0_0 1\nTM0_1 1", "new.config", None, "tm = thrax"),
        (JOSHUA, "new.weights", None, "LM0 0.5"),
        ("LM0 1", "new.ini", None, "[weight]"),
        ('{"LM0": 1}', "new", None, "{"),
    ],
    ids=range(8),
)
def test_commands_write_into_the_config_that_they_started_from(
    saved, tmp_path, start, output, format, begins
):
    save_weights(NAMED, str(tmp_path / output), str(saved(start)), format)
    assert (tmp_path / output).read_text("utf-8").startswith(begins)


def test_an_unfit_output_is_refused_early_and_loses_no_weights_late(tmp_path):
    output = str(tmp_path / "w.txt")
    with pytest.raises(InputError, match="cannot hold"):
        check_can_save(["a b"], output, None)
    check_can_save(["a"], output, None)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=r"saved in .*json instead"):
        save_weights({"a b": 2}, output, None)
    assert [read_weights(path) for path in tmp_path.iterdir()] == [{"a b": 2}]


def test_a_code_page_is_detected_or_named(saved):
    path = saved("слово_кошка 1\nслово_собака 2\n".encode("cp1251"))
    expected = {"слово_кошка": 1, "слово_собака": 2}
    assert read_weights(path, encoding="cp1251") == expected
    with pytest.warns(SkcflWarning, match="not UTF-8"):
        assert read_weights(path) == expected


def test_cdec_would_split_each_line_after_the_name(tmp_path):
    write_weights({"r=[X]": 5, "lm": 1}, path := tmp_path / "w.txt")
    assert path.read_text() == "r=[X]\t5.0\nlm 1.0\n"


def test_sparse_features_about_numbers_are_no_dense_label(tmp_path):
    write_weights(NAMED | {"twi_0": 1, "twi_1": 2, "twi_a": 3}, path := tmp_path / "w.ini")
    assert path.read_text().endswith("TM0= 0.2 0.3\ntwi_0= 1.0\ntwi_1= 2.0\ntwi_a= 3.0\n")


@pytest.mark.parametrize("template", [None, MOSES])
def test_sparse_names_with_a_hash_go_into_a_weight_file(noted, saved, tmp_path, template):
    first, second = tmp_path / "first run.ini", tmp_path / "second.ini"
    weights = NAMED | {"Unknown0": 1, "twi_#": 2, "twi_a": 3}
    with warnings.catch_warnings(action="ignore"):
        write_weights(weights, first, template=template and saved(template))
    assert first.read_text("utf-8").endswith(f"[weight-file]\n{first}.sparse\n")
    with noted("sparse weights are in"):
        write_weights(NAMED | {"twi_#": 0}, second, template=first)
    assert read_weights(second) == weights | {"twi_#": 0}
    assert read_weights(first) == weights


@pytest.mark.parametrize("feature", ["PhraseTable name=TM1", "TM\nTM name=Other\nTM"])
def test_only_tuneable_components_are_numbered_as_in_the_lists(saved, feature):
    path = saved(f"[feature]\n{feature} tuneable-components=1,false,1\n[weight]\nTM1= 1 2 3\n")
    assert read_weights(path) == {"TM1_0": 1, "TM1_1": 3, "TM1_untuneable": 2}
    write_weights({"TM1_0": 7, "TM1_1": 9}, path, template=path)
    assert path.read_text().endswith("TM1= 7.0 2 9.0\n")


@pytest.mark.parametrize("format", ["json", "name-value", "moses-ini", "moses-dense"])
def test_the_names_of_text_features_are_held(tmp_path, format):
    odd = "= a=b # #1 [x] {y} \\ : a: _ x_0 x_1 0 1 ||| ~= é 猫 👍 \0 \x1c \x85 \u2028 \ufeff % +"
    systems = ["a b", "x=", "y:", "#", "[w]", "m_0", "m_1", "\ufeff\t"]
    texts = [odd, *["no"] * 7]
    lists = NBest(texts=[texts] * 3, systems=[systems] * 3, sources=["a =", "b #", "b #"])
    weights = {name: at + 0.5 for at, name in enumerate(with_text_features(lists).feature_names)}
    write_weights(weights, tmp_path / "w", format=format)
    assert read_weights(tmp_path / "w") == weights


def test_commands_offer_every_format():
    [option] = weights_format_option(lambda: None).__click_params__
    assert list(option.type.choices) == list(WRITERS)


def test_mangled_files_raise_only_our_error(saved):
    pieces = [bytes([byte]) for byte in b'"=:# \t\r\n\0\xff{}[]-.e9'] + [b"", b"9" * 5000]
    rng, n_read = random.Random(0), 0
    for _ in range(600):
        content = bytearray(
            rng.choice(list(SAMPLES)).encode(rng.choice(["utf-8"] * 5 + ["utf-16"]))
        )
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(content))
            content[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            assert all(abs(w) < float("inf") for w in read_weights(saved(bytes(content))).values())
            n_read += 1
    assert 0 < n_read < 600


def test_real_name_value_files(real_data):
    folder = real_data / "dialects"
    for name in ["cdec_dtrain.weights", "moses_sparse.weights", "phrasal.wts"]:
        pairs = map(str.split, (folder / name).read_text("utf-8").splitlines())
        assert read_weights(folder / name) == {feature: float(value) for feature, value in pairs}
    with pytest.raises(InputError, match="weight of Inf is -inf"):
        read_weights(folder / "cdec_utils.weights")


def test_real_moses_files_agree_with_each_other_and_with_their_lists(real_data):
    folder = real_data / "moses-en-sw"
    lists = read_nbest(folder / "run1.best100.out.gz")
    dense = read_weights(folder / "run1.dense")
    assert tuple(dense) == lists.feature_names
    assert read_weights(folder / "run1.moses.ini") == dense | {"UnknownWordPenalty0": 1}
    assert weight_vector(read_weights(folder / "run1.init.opt"), lists).tolist() == [
        *dense.values()
    ]
    assert len(read_weights(folder / "run1.weights.txt")) == 14


@pytest.mark.parametrize(
    ("config", "nbest"),
    [
        ("moses_old.ini", "moses_promix_segments.nbest"),
        ("joshua_weights.config", "joshua_labelled_toy.nbest"),
    ],
)
def test_real_configs_take_weights_for_their_lists(real_data, tmp_path, config, nbest):
    template, output = real_data / "dialects" / config, tmp_path / config
    with warnings.catch_warnings(action="ignore"):
        names = read_nbest(real_data / "dialects" / nbest).feature_names
    weights = {name: 7.0 + number for number, name in enumerate(names)}
    write_weights(weights, output, template=template)
    assert read_weights(output) == read_weights(template) | weights
    lines = zip(template.read_bytes().split(b"\n"), output.read_bytes().split(b"\n"), strict=True)
    assert sum(old != new for old, new in lines) == len(names)
