import csv
import io
import random
import subprocess
import sys
import warnings
from contextlib import suppress

import click
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from skcfl import BanditLog, InputError, NBest, SkcflWarning, read_log, read_nbest
from skcfl.cli.log_options import log_options
from skcfl.data.nbest import storage
from skcfl.io import write_log

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")

TEXTS = [["café", "tea", "=1+1"], ["", "NA", "NA"], ["'-a", "b", "c"]]


def make_lists(ids=None, texts=TEXTS):
    return NBest(np.arange(9.0).reshape(3, 3, 1), texts=texts, ids=ids)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def read(content, lists=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(path, make_lists() if lists is None else lists, **options)

    return read


def rows(logs):
    return list(zip(logs.ids.tolist(), logs.chosen.tolist(), logs.reward.tolist(), strict=True))


def test_rows_join_by_id_and_share_the_lists(read):
    lists = make_lists([10, 2, 7])
    logs = read("id,chosen,reward,propensity\n7,1,.5,1\n10.0,0,0,25%\n007,2,1,.5\n", lists)
    assert rows(logs) == [(7, 1, 0.5), (10, 0, 0), (7, 2, 1)]
    assert logs.propensity.tolist() == [1, 0.25, 0.5]
    assert logs[0].tolist() == lists[2].tolist()
    assert storage(logs)[0] is storage(lists)[0]


def test_text_joins_up_to_normalisation_and_outer_spaces(read):
    logs = read(
        "Segment ID,Translation,Rating (1-5)\n0, cafe\u0301 ,1\n1,,2\n1,NA,3\n2,'-a,4\n0,=1+1,5"
    )
    assert rows(logs) == [(0, 0, 1), (1, 0, 2), (1, 1, 3), (2, 0, 4), (0, 2, 5)]


def test_a_space_may_have_become_a_no_break_space(read):
    lists = NBest(texts=[["a", "a b"]])
    assert rows(read("id,text,reward\n0,a\xa0b,1", lists)) == [(0, 1, 1)]


def test_a_position_tells_equal_texts_apart(read):
    assert rows(read("id,chosen,text,reward\n1,2,NA,1\n0,,tea,2\n")) == [(1, 2, 1), (0, 1, 2)]


def test_every_row_is_accounted_for(read, capsys):
    table = "id,chosen,thumbs\nr1,0,up\nr1,0,up\nr2,0,\nr9,0,down\n"
    account = r"2 of 4 rows used; 1 unrated, 1 repeated \(kept\), 1 without a list \(ids r9\)"
    with pytest.warns(SkcflWarning, match=account):
        logs = read(table, make_lists(["r1", "r2", "r3"]))
    assert rows(logs) == [("r1", 0, 1), ("r1", 0, 1)]
    assert logs.reward_range == (0, 1)
    read(table, make_lists(["r1", "r2", "r3"]), verbose=True)
    assert "2 of 4 rows used" in capsys.readouterr().err


def test_unmatched_text_is_skipped_and_counted_on_request(read):
    with pytest.warns(SkcflWarning, match="1 with text in no candidate"):
        logs = read("id,text,reward\n0,milk,1\n0,tea,2\n", skip_unmatched=True)
    assert rows(logs) == [(0, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "rewards"),
    [
        (["1", "5", "4 stars", "★★★☆☆", "⭐️⭐️", "1 Star"], [1, 5, 4, 3, 2, 1]),
        (["4/5", "2.5 out of 5 stars"], [4, 2.5]),
        (["58.23%", "100 %", "0"], [0.5823, 1, 0]),
        (["Thumbs Up", "thumbs_down", "TRUE", "false", "👍🏽", "👎", "1", "no"], [1, 0] * 4),
        (["-1", "+1"], [-1, 1]),
    ],
)
def test_kinds_of_rating(read, cells, rewards):
    table = "id,chosen,reward\n" + "".join(f"0,0,{cell}\n" for cell in cells)
    assert read(table).reward.tolist() == rewards


@pytest.mark.parametrize("library", [pd, pl])
def test_blanks_in_frames_are_unrated(library, noted):
    frame = library.DataFrame(
        {"id": [0, 1, 2], "chosen": [1, None, 0], "liked": [True, None, False]}
    )
    with noted("1 unrated"):
        assert rows(read_log(frame, make_lists())) == [(0, 1, 1), (2, 0, 0)]


def test_named_columns_settle_any_doubt(read):
    table = "key,rank,pick,score,stars,text\n2,9,1,0.3,4,the source\n"
    logs = read(table, id="KEY", chosen="pick", reward="stars", text="", reward_range=(1, 5))
    assert (rows(logs), logs.reward_range) == ([(2, 1, 4)], (1, 5))


def test_a_frames_columns_may_be_numbered():
    logs = read_log(pd.DataFrame([[2, 1, 4]]), make_lists(), id=0, chosen=1, reward=2)
    assert rows(logs) == [(2, 1, 4)]


def test_positions_may_count_from_one(read):
    assert rows(read("id,rank,reward\n0,3,1\n", first_position=1)) == [(0, 2, 1)]
    with pytest.raises(InputError, match=r"chosen is never 0.*--first-position"):
        read("id,chosen,reward\n" + "0,1,1\n" * 20)
    assert rows(read("id,position (1-3),reward\n0,3,1\n")) == [(0, 2, 1)]


def test_ids_may_count_from_one(read):
    table = "id,chosen,reward\n1,0,4\n2,1,5\n3,0,\n"
    with pytest.raises(InputError, match=r"off by one.*--first-id\): 1 if they are, and 0 if not"):
        read(table)
    assert rows(read(table, first_id=1)) == [(0, 0, 4), (1, 1, 5)]
    assert rows(read(table, first_id=0)) == [(1, 0, 4), (2, 1, 5)]


def test_a_candidates_own_id_goes_before_its_place_on_the_page(read):
    lists = NBest.from_frame(pd.DataFrame({"id": 0, "doc_id": [9, 0, 1], "bm25": [1.5, 2, 3]}))
    assert rows(read("id,doc_id,position,click\n0,1,0,1\n0,9,1,0", lists)) == [(0, 2, 1), (0, 0, 0)]
    with pytest.raises(InputError, match="the position and the id disagree"):
        read("id,doc_id,chosen,click\n0,1,1,1", lists)
    with pytest.raises(
        InputError, match="may be a place on the page, and the lists have no 'doc_id'"
    ):
        read("id,doc_id,position,click\n0,1,0,1")


def test_a_persons_later_vote_replaces_the_earlier(read):
    votes = "id,chosen,thumbs,user,date\n0,1,down,ann,2025-03-02\n0,1,up,ann,2025-03-01\n"
    logs = read(f"{votes}0,1,up,bo,2025-03-01\n0,0,up,ann,2025-03-01\n")
    assert rows(logs) == [(0, 1, 0), (0, 1, 1), (0, 0, 1)]
    assert len(read("id,chosen,thumbs,user\n" + "0,0,up,anonymous\n" * 30)) == 30
    draws = "id,chosen,thumbs,user,propensity\n0,0,up,ann,.5\n0,1,up,ann,.5\n0,0,down,ann,.5"
    assert len(read(draws)) == 3


def test_rows_that_the_logger_dropped_do_not_bias_the_mean(read):
    table = "id,chosen,click,pdrop\n" + "0,0,1,0\n0,0,0,0.75\n" * 100
    with pytest.warns(SkcflWarning, match="75 dropped at random"):
        assert read(table).reward.mean() == 0.2
    assert len(read(table.replace(",0\n", ",0.75\n"))) == 200


def test_live_and_best_are_read_and_written(read, tmp_path):
    logs = read("id,chosen,reward,propensity,live,best\n0,0,1,.2,1,2\n0,2,0,.6,0,2\n1,0,,.6,2,0")
    write_log(logs, tmp_path / "log.csv")
    for each in (logs, read_log(tmp_path / "log.csv", make_lists())):
        assert (each.live.tolist(), each.best.tolist()) == ([1, 0], [2, 2])
        assert (each.unrated.live.tolist(), each.feature_names) == ([2], ("x0",))
    with pytest.raises(InputError, match="line 3: live is blank"):
        read("id,chosen,reward,propensity,live\n0,0,1,.2,1\n0,2,0,.6,")


def test_a_written_log_that_never_showed_the_first_reads_back(tmp_path):
    lists = make_lists(texts=None)
    write_log(BanditLog(lists[[0] * 20], [1] * 20, [1] * 20), tmp_path / "log.csv")
    assert read_log(tmp_path / "log.csv", lists).chosen.tolist() == [1] * 20


def test_a_table_that_does_not_say_what_was_shown(read):
    with pytest.raises(InputError, match=r"does not say what was shown.*--chosen-column"):
        read("id,reward\n1,3\n")
    for live in ({"live": [0, 2, 0]}, {"model_score": [[1, 2, 3]] * 3}):
        assert rows(read("id,reward\n1,3\n", NBest(texts=TEXTS, **live))) == [(1, 2, 3)]
    assert rows(read("id,day,reward\n1,Monday,3\n", chosen="")) == [(1, 0, 3)]


HEADER = "id,chosen,reward,propensity\n0,0,1,0.5\n"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (HEADER + "1,3,1,1", "line 3: chosen is '3', but list 1 has 3 candidates.*count from 1"),
        (HEADER + "1,-1,1,1", "line 3: chosen is '-1'"),
        (HEADER + "1,0.5,1,1", "line 3: chosen is '0.5'"),
        (HEADER + "1,,1,1", "line 3: chosen is blank"),
        (HEADER + "1,tea,1,1", "line 3: chosen is 'tea', which is no candidate of list 1"),
        (HEADER + ",0,1,1", "line 3: id is blank"),
        (HEADER + "1.2E+11,0,1,1", "line 3: id is '1.2E"),
        (HEADER + "1,0,-inf,1", "line 3: reward is '-inf'"),
        (HEADER + "1,0,meh,1", "line 3: reward is 'meh'"),
        (HEADER + "1,0,not good,1", "line 3: reward is 'not good'"),
        (HEADER + "1,0,6/5,1", "line 3: the reward '6/5' is out of 5"),
        (HEADER + "1,0,80%,1", "line 3: the reward '80%' is a percentage, but '1' in line 2"),
        (HEADER + "1,0,4,1\n1,0,up,1", "line 4: the reward 'up' is a thumb"),
        *[(HEADER + f"1,0,1,{p}", "line 3: .*propensity") for p in ["0", "1.2", "-0.7", "", "nan"]],
        ("id,text,reward\n0,milk,1", "line 2: text is 'milk', which is no candidate of list 0"),
        ("id,chosen,text,reward\n0,0,tea,1", "line 2: .* the position and the text disagree"),
        (
            "id,chosen,stars,score\n0,0,1,1",
            "'stars' and 'score' could each be the reward.*--reward-column",
        ),
        ("id,chosen,score,user_score\n0,0,1,1", "'score' and 'user_score' could each be"),
        ("id,chosen,quality\n0,0,1", "no column for the reward.*'quality'.*--reward-column"),
        ("id,seen,reward\n0,tea,1", "does not say what was shown"),
        ("id,reward,propensity\n0,1,0.5", "does not say what was shown"),
        ("id,rank,reward\n0,1,1", "rank is never 0"),
        ("id,chosen,reward\n" + "1,0,1\n2,0,1\n3,0,1\n" * 10, "off by one"),
        ("id,chosen,reward\na,0,1", "0 of 1 rows used.*The lists' ids are 0, 1, 2"),
        ("id,chosen,reward\n", "0 of 0 rows used"),
        ("id,text,reward\n0,cafÃ©,1", "The nearest is 'café'"),
        ("id,chosen,reward\n0,0,1\nID,Reward,Chosen\n1,1,0", "line 3: a second header"),
        ("id,chosen,reward\n0,0,1\nday,id,reward\n1,1,0", "line 3: a second header"),
        ('id\tchosen\tnote\treward\n0\t0\t"a\t4\n1\t0\n2\t0\tb"\t1', "line 2: a quote opens"),
        ('{"id": {"0": 0}, "chosen": {"0": 0}, "reward": {"0": 1}}', "one JSON object"),
        ('{\n"rows": [{"id": 0, "chosen": 0, "reward": 1}]\n}', "one JSON object"),
    ],
)
def test_refusals_name_the_place_and_the_cause(read, table, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read(table)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (HEADER, {"reward": "stars"}, "no column 'stars'"),
        (HEADER, {"reward": "chosen", "chosen": "chosen"}, "named twice"),
        (HEADER, {"reward_range": (2, 5)}, "line 2: reward is '1', which lies outside"),
        (HEADER, {"reward_range": (5, 2)}, "must be .lowest, highest."),
        ("id,chosen,reward\n0,0,80%", {"reward_range": (0, 100)}, "range as 0 to 1"),
        (HEADER, {"lists": make_lists([0, 0, 1])}, "several different lists"),
        ("id,text,reward\n0,a,1", {"lists": make_lists(texts=None)}, "hold no text"),
    ],
)
def test_options_that_do_not_fit_the_table(read, table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


@pytest.mark.parametrize("name", ["p_shown", "Sampling probability"])
def test_propensities_under_an_unknown_name_are_not_lost_in_silence(read, name):
    table = f"id,chosen,reward,{name}\n0,0,1,0.5\n1,1,0,0.2\n"
    with pytest.raises(InputError, match=f"{name}.*--propensity-column"):
        read(table)
    assert read(table, propensity="").propensity is None


def test_commands_take_column_names_and_print_the_account(tmp_path):
    @click.command()
    @log_options
    def command(feedback):
        click.echo(rows(feedback.read(tmp_path / "log.csv", make_lists())))

    (tmp_path / "log.csv").write_text("n,said,q\n0,tea,4\n0,milk,1\n")
    options = "--id-column n --text-column said --reward-column q --skip-unmatched-text"
    result = CliRunner().invoke(command, options.split(), catch_exceptions=False)
    assert result.stdout == "[(0, 1, 4.0)]\n"
    assert "1 of 2 rows used" in result.stderr
    assert "'q' as the reward" in result.stderr


def test_csv_needs_no_second_frame_library(tmp_path):
    (tmp_path / "log.csv").write_text("id,chosen,reward\n0,0,1\n")
    script = (
        "import sys, skcfl; skcfl.read_log('log.csv', skcfl.NBest([[[1]]]));"
        "print({'pandas', 'pyarrow'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert result.stdout.strip() == b"set()"


TEXT = st.text(st.sampled_from("=-'\"\t\r\n ,;a1e\u0301é"), max_size=4)


@given(
    ids=st.lists(TEXT, min_size=3, max_size=3, unique=True)
    | st.lists(st.integers(-(2**62), 2**62), min_size=3, max_size=3, unique=True),
    texts=st.lists(st.lists(TEXT, min_size=3, max_size=3), min_size=3, max_size=3),
    ratings=st.lists(
        st.tuples(
            st.integers(0, 2),
            st.integers(0, 2),
            st.floats(-1e100, 1e100),
            st.floats(0, 1, exclude_min=True),
        ),
        min_size=1,
    ),
)
def test_a_written_log_reads_back(tmp_path_factory, ids, texts, ratings):
    lists, path = make_lists(ids, texts), tmp_path_factory.getbasetemp() / "written.csv.gz"
    shown, *feedback = map(list, zip(*ratings, strict=True))
    logs = BanditLog(lists[shown], *feedback)
    write_log(logs, path)
    # Random ratings may look wrong.
    again = read_log(path, lists, reward_range=(-1e100, 1e100), check=False)
    assert rows(again) == rows(logs)
    assert again.propensity.tolist() == logs.propensity.tolist()


def test_a_log_is_not_written_under_another_formats_name(tmp_path):
    with pytest.raises(InputError, match="written as CSV"):
        write_log(BanditLog([[[1]]], [0], [1]), tmp_path / "log.parquet")


def test_mangled_tables_raise_only_our_error(read):
    frame = pd.DataFrame(
        {"id": [0, 2], "chosen": [0, 1], "text": ["café", "b"], "stars": [4, 2.5], "prob": [0.5, 1]}
    )
    samples = [
        frame.to_csv().encode(),
        frame.to_csv(sep=";", decimal=",").encode("utf-16"),
        frame.to_csv(sep="\t").encode("cp1252"),
        frame.to_json(orient="records", lines=True).encode(),
        frame.to_json(orient="records").encode(),
        frame.to_parquet(),
    ]
    pieces = [bytes([byte]) for byte in b'",;\t\r\n\0\xff\x81{}[]%-.e9'] + [b"", b"9" * 5000]
    rng, n_read = random.Random(0), 0
    for _ in range(1500):
        content = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            assert np.isfinite(read(bytes(content)).reward).all()
            n_read += 1
    assert 0 < n_read < 1500


@pytest.fixture(scope="module")
def captions(real_data):
    folder = real_data / "captions-en-de"
    return folder, read_nbest(folder / "train.nbest.xz")


def test_real_logs(captions):
    folder, lists = captions
    plain = read_log(folder / "train.feedback.csv", lists)
    explored = read_log(folder / "train.explore.csv", lists)
    assert (len(plain), plain.chosen.max(), plain.propensity) == (12_000, 0, None)
    assert np.mean(explored.chosen == 0) == pytest.approx(0.59, abs=0.01)


@pytest.mark.parametrize(
    "changes",
    [
        *[[each] for each in ["semicolons", "bom", "crlf", "utf-16", "upper", "title", "empty"]],
        ["semicolons", "crlf", "utf-16", "upper", "title", "empty"],
    ],
    ids="+".join,
)
def test_real_stars_give_the_same_log_however_they_are_saved(captions, read, changes):
    folder, lists = captions
    with (folder / "train.stars.csv").open(encoding="utf-8", newline="") as stream:
        header, *body = csv.reader(stream)
    expected = [(int(id_), 0, float(stars)) for id_, _, stars in body]
    table = [[name.upper() for name in header] if "upper" in changes else header, *body]
    if "empty" in changes:
        table = [*table[:5], [], ["", "", ""], *table[5:], []]
    if "title" in changes:
        table = [["Ratings, first quarter", "", ""], *table]
    text = io.StringIO()
    separator, end = ";" if "semicolons" in changes else ",", "\r\n" if "crlf" in changes else "\n"
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(table)
    encoding = "utf-16" if "utf-16" in changes else "utf-8-sig" if "bom" in changes else "utf-8"
    assert rows(read(text.getvalue().encode(encoding), lists)) == expected
