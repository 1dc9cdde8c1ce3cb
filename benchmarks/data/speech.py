"""ESPnet's lists for LibriSpeech, in Moses' format."""

import gzip
import json
import re
from collections import defaultdict

from benchmarks.data.sources import ESPNET

FOLDER = (
    "data/espnet/simpleoier_librispeech_asr_train_asr_conformer7_hubert_ll60k_large_raw_en_bpe5000_sp"
    "/decode_asr_lm_lm_train_lm_transformer2_en_bpe5000_valid.loss.ave_asr_model_valid.acc.ave"
    "/dev_other"
)
LIST_SIZE = 30


def lists() -> bytes:
    candidates = defaultdict(list)
    for rank in range(1, LIST_SIZE + 1):
        texts, features, totals = (
            _by_utterance(rank, kind) for kind in ("text", "scores", "score")
        )
        for utterance, text in texts.items():
            values = json.loads(features[utterance]).items()
            named = " ".join(f"{name}= {_number(value)}" for name, value in values)
            candidates[utterance].append(f"{text} ||| {named} ||| {_number(totals[utterance])}")
    lines = (
        f"{number} ||| {candidate}\n"
        for number, utterance in enumerate(sorted(candidates))
        for candidate in candidates[utterance]
    )
    return gzip.compress("".join(lines).encode(), mtime=0)


def references() -> bytes:
    texts = {}
    for line in ESPNET.lines(f"{FOLDER}/references/ref_wer.trn"):
        text, label = line.split("\t")  # the label is (speaker-chapter-utterance)
        texts[label.strip("()").split("-", 2)[2]] = text
    return "".join(f"{texts[utterance]}\n" for utterance in sorted(texts)).encode()


def _by_utterance(rank: int, kind: str) -> dict[str, str]:
    lines = ESPNET.lines(f"{FOLDER}/raw_hypotheses/{rank}best_recog/{kind}")
    return {utterance: rest for utterance, _, rest in (line.partition(" ") for line in lines)}


def _number(tensor: str) -> str:
    return re.sub(r"tensor\((.*)\)", r"\1", tensor)
