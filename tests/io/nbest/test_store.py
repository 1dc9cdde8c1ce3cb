import json
import zlib
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse

from skcfl import BanditLog, InputError, NBest, read_nbest, write_nbest
from skcfl.io.nbest.store_reading import HEADER, MAGIC, TRAILER

FIXTURES = Path(__file__).parent / "fixtures"
DENSE, SPARSE = FIXTURES / "dense-v1.skcfl", FIXTURES / "sparse-v1.skcfl"
TEXTS, MISSING = FIXTURES / "texts-v2.skcfl", FIXTURES / "missing-v2.skcfl"


def test_stores_of_version_1_open():
    """Users keep such files. Never write these two again: add new ones for a new version."""
    lists = read_nbest(DENSE)
    assert (lists.ids.tolist(), lists.feature_names) == ([7, 3], ("lm", "länge"))
    assert (lists.texts, lists.sources) == ([["a ||| b", "zwei\nZeilen"], [""]], ["één", "two"])
    assert [m.tolist() for m in lists] == [[[-1.5, 2], [0.25, 3]], [[4, 0]]]
    assert (lists[0].dtype, lists.model_score[0].tolist()) == (np.float32, [0.1, -0.2])

    lists = read_nbest(SPARSE)
    assert (lists.ids.tolist(), lists.texts, lists.model_score) == (["b", "a"], None, None)
    assert [m.toarray().tolist() for m in lists] == [[[0, 0.1, 0], [0, 0, 0]], [[2, 0, 0]]]


def test_stores_of_version_2_open():
    lists = read_nbest(TEXTS)
    assert (lists.texts, lists.systems) == ([["ja", "nein"]], [["klein", "groß"]])
    assert (lists.sources, lists[0].shape) == (["q"], (2, 0))
    np.testing.assert_array_equal(read_nbest(MISSING)[0], [[1.5], [np.nan]])


def test_stores_of_version_3_open():
    lists = read_nbest(FIXTURES / "live-v3.skcfl")
    assert (lists.live.tolist(), lists.candidate_ids) == ([1, 0], [["d1", "d2"], ["d3"]])
    turns = [{"role": "system", "content": "Kurz."}, {"role": "user", "content": "Grüß"}]
    assert (lists.messages, lists.sources) == ([turns, None], ["Kurz.\nGrüß", "q"])


@pytest.mark.parametrize("fixture", [DENSE, SPARSE])
def test_damage_is_refused_unless_it_lies_in_padding(tmp_path, fixture):
    def summary(lists):
        features = [sparse.csr_array(m).toarray().tolist() for m in lists]
        return repr((features, lists.ids, lists.texts, lists.sources, lists.model_score))

    whole, path, expected = fixture.read_bytes(), tmp_path / "s", summary(read_nbest(fixture))
    for at in range(0, len(whole), 5):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            assert summary(read_nbest(path)) == expected
            assert whole[at] == 0
        except InputError:
            pass
    for cut in (8, 20, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:cut])
        with pytest.raises(InputError, match="truncated"):
            read_nbest(path)


@pytest.mark.parametrize(("array", "value"), [("indices", 3), ("indptr", 9), ("offsets", -1)])
def test_structure_is_checked_even_under_right_checksums(tmp_path, array, value):
    whole = bytearray(SPARSE.read_bytes())
    start = len(whole) - TRAILER.size - TRAILER.unpack(whole[-TRAILER.size :])[0]
    index = json.loads(whole[start : -TRAILER.size])
    values = np.frombuffer(whole, *(index[array][key] for key in ("type", "count", "at")))
    values[1] = value
    index[array]["crc"] = zlib.crc32(values)
    raw = json.dumps(index).encode()
    trailer = TRAILER.pack(len(raw), zlib.crc32(raw), MAGIC)
    (tmp_path / "s").write_bytes(whole[:start] + raw + trailer)
    with pytest.raises(InputError, match=r"out of range|does not ascend"):
        read_nbest(tmp_path / "s")


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    (tmp_path / "s").write_bytes(HEADER.pack(MAGIC, 4) + DENSE.read_bytes()[HEADER.size :])
    with pytest.raises(InputError, match=r"version 4.*Upgrade"):
        read_nbest(tmp_path / "s")


def test_a_flipped_bit_is_found_past_the_first_piece(tmp_path):
    write_nbest(NBest(np.ones((300, 10, 100))), path := tmp_path / "s.skcfl")
    whole = bytearray(path.read_bytes())
    whole[2_000_000] ^= 1
    path.write_bytes(whole)
    with pytest.raises(InputError, match="checksum of features"):
        read_nbest(path)


def test_one_version_is_written(tmp_path):
    for fixture in (DENSE, TEXTS, MISSING):
        write_nbest(read_nbest(fixture), tmp_path / "s.skcfl")
        assert HEADER.unpack_from((tmp_path / "s.skcfl").read_bytes())[1] == 3


def test_writing_part_by_part(tmp_path):
    features, path = np.random.default_rng(0).normal(size=(6, 4, 3)), tmp_path / "s.skcfl"
    write_nbest((NBest(features[i : i + 2], ids=[i, i + 1]) for i in (0, 2, 4)), path, float32=True)
    np.testing.assert_array_equal(list(read_nbest(path)), features.astype(np.float32), strict=True)
    with pytest.raises(InputError, match="Part 1 repeats the ids 0"):
        write_nbest(iter([NBest(features), NBest(features)]), path)
    with pytest.raises(InputError, match="Part 1 differs"):
        write_nbest(iter([NBest(features), NBest(features[:1, :, :2], ids=[9])]), path)
    with pytest.raises(InputError, match="too large for float32"):
        write_nbest(NBest([[[1e60]]]), path, float32=True)
    assert len(read_nbest(path)) == 6


def test_repeated_lists_and_repeated_ids(tmp_path):
    lists = NBest([[[1.0]], [[2.0]]], ids=[4, 4])
    write_nbest(BanditLog(lists[[1, 1, 0]], [0, 0, 0], [1, 2, 3]), tmp_path / "s.skcfl")
    assert [m.item() for m in read_nbest(tmp_path / "s.skcfl")] == [2, 1]
    with pytest.raises(InputError, match="would read back as one"):
        write_nbest(lists, tmp_path / "s.jsonl")


def test_workers_map_the_same_file(tmp_path):
    def seen_by_worker(lists):
        return str(lists[1].filename), lists[1].tolist()

    features, path = np.arange(24.0).reshape(2, 4, 3), tmp_path / "s.skcfl"
    write_nbest(NBest(features), path)
    seen = joblib.Parallel(2)([joblib.delayed(seen_by_worker)(read_nbest(path))])
    assert seen == [(str(path), features[1].tolist())]
