import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from skcfl_transformers import SentenceEncoderReward, encoders, features, models

from skcfl import BanditLog, InputError, NBest, TextFeatures
from skcfl.cli import main

LISTS = NBest(texts=[["good cat", "bad"]], sources=["red cat"])


@pytest.fixture
def rerank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    features._load.cache_clear()

    def rerank(weights):
        Path("weights.json").write_text(json.dumps(weights))
        Path("lists.csv").write_text("id,source,text\n0,red cat,good cat\n0,red cat,bad\n")
        return CliRunner().invoke(main, "rerank lists.csv --weights weights.json")

    return rerank


def learned_name(spec):
    names = TextFeatures([spec]).fit_transform(LISTS).feature_names
    return next(name for name in names if name.startswith("plugin."))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_only_a_model_that_counts_is_loaded_and_it_is_named(rerank, tiny_gpt2):
    name = f"plugin.log_prob:{tiny_gpt2}:total"
    result = rerank({name: 0, "text.length:words": -1})
    assert result.stdout == "bad\n" and not features._load.cache_info().misses
    assert f"Loading the model '{tiny_gpt2}' from its folder." in rerank({name: 1}).stderr


def test_weights_go_with_any_copy_of_their_folder_and_with_no_other(
    rerank, tiny_encoder, tmp_path, monkeypatch
):
    shutil.copytree(tiny_encoder, "encoder")
    name = learned_name("embedding:encoder")
    assert re.fullmatch(r"plugin\.embedding:encoder@sha256-\w{16}:0", name)
    picked = rerank({name: 1}).stdout
    (tmp_path / "server").mkdir()
    monkeypatch.chdir(tmp_path / "server")
    result = rerank({name: 1})
    assert result.exit_code == 2 and "is a folder, but there is none at" in result.stderr
    shutil.copytree(tiny_encoder, "encoder")
    Path("encoder/policy.json").touch()
    assert rerank({name: 1}).stdout == picked != ""
    edit(Path("encoder/1_Pooling/config.json"), pooling_mode="max")
    result = rerank({name: 1})
    assert result.exit_code == 2 and "holds another model" in result.stderr


def test_no_folder_stands_in_for_a_model_on_the_hub(rerank, tiny_cross_encoder):
    name, hub = learned_name("cross_encoder"), features.CrossEncoderScore.model
    assert re.fullmatch(rf"plugin\.cross_encoder:{hub}@[0-9a-f]{{40}}:score", name)
    shutil.copytree(tiny_cross_encoder, hub)
    result = rerank({name: 1})
    assert result.exit_code == 2 and "would be loaded in its place" in result.stderr


def test_a_fitted_reward_model_refuses_another_encoder(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    fitted = SentenceEncoderReward(folder).fit_log(BanditLog(LISTS[[0, 0]], [0, 1], [1, 0]))
    edit(folder / "1_Pooling/config.json", pooling_mode="max")
    with pytest.raises(InputError, match="holds another model"):
        fitted.predict_lists(LISTS)


@pytest.mark.parametrize(
    ("feature", "name", "file"),
    [
        ("embedding", "tiny_encoder", "modules.json"),
        ("embedding", "tiny_encoder", "config.json"),
        ("cross_encoder", "tiny_cross_encoder", "config.json"),
        ("log_prob", "tiny_gpt2", "config.json"),
    ],
)
def test_a_models_own_code_is_never_run(rerank, feature, name, file, request, monkeypatch):
    folder = shutil.copytree(request.getfixturevalue(name), Path("model"))
    (folder / "own.py").write_text("open('ran', 'w').close()\nclass Own: ...\n")
    if file == "modules.json":
        (folder / file).write_text('[{"idx": 0, "name": "0", "path": "", "type": "own.Own"}]')
    else:
        edit(folder / file, model_type="own", auto_map={"AutoConfig": "own.Own"})
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    result = rerank({f"plugin.{feature}:model:0": 1})
    assert result.exit_code == 2 and "need no code of its own" in result.stderr
    assert not Path("ran").exists()


def test_a_model_does_not_choose_the_code_for_its_attention(tiny_chat, tiny_encoder, tmp_path):
    for source, load in (
        (tiny_chat, models.load_model),
        (tiny_encoder, lambda *given: encoders.load_encoder(*given).transformers_model),
    ):
        folder = shutil.copytree(source, tmp_path / source.name)
        edit(folder / "config.json", attn_implementation="eager")
        assert load(str(folder), "cpu").config._attn_implementation == "sdpa"
