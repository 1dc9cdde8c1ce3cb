"""The repositories that the sets come from, each at one commit."""

import json
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.parse import quote

HOST = "https://raw.githubusercontent.com"
PATIENCE = 60  # seconds without an answer

# Python's own opener would follow a redirect to http or ftp.
OPENER = request.OpenerDirector()
for handler in (
    request.ProxyHandler,
    request.HTTPSHandler,
    request.HTTPRedirectHandler,
    request.HTTPErrorProcessor,
    request.HTTPDefaultErrorHandler,
    request.UnknownHandler,
):
    OPENER.add_handler(handler())


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str

    def read(self, path: str) -> bytes:
        address = f"{HOST}/{self.name}/{self.commit}/{quote(path)}"
        try:
            with OPENER.open(address, timeout=PATIENCE) as response:
                return response.read()
        except (OSError, HTTPException) as error:
            raise OSError(f"Could not fetch {address}: {error}") from error

    def lines(self, path: str) -> list[str]:
        # Split as bytes: str.splitlines would also break at separators within a sentence.
        return [line.decode() for line in self.read(path).splitlines()]

    def json(self, path: str) -> Any:
        return json.loads(self.read(path))

    def json_lines(self, path: str) -> list[Any]:
        return [json.loads(line) for line in self.lines(path)]


ALPACA_EVAL = Repository("tatsu-lab/alpaca_eval", "cd543a149df89434d8a54582c0151c0b945c3d20")
ESPNET = Repository("waynewu6250/ASRwL2R-new", "04d8762cf9375c044bac925da62b1e3b3d893534")
FINE_GRAINED = Repository("allenai/FineGrainedRLHF", "a1469d4eba0b3754bcb343beb88f0aca24bf4848")
GSM8K = Repository("openai/grade-school-math", "3101c7d5072418e28b9008a6636bde82a006892c")
LETOR = Repository("ChenglongChen/tensorflow-LTR", "fb302aafd18b3418dac97631cb75ad536cf5f176")
MOSES_RUN = Repository("domieyegon/swaeng_model", "ba6763770181b73b5a3046202cb46a7ba3dd7a4d")
MQM = Repository("google/wmt-mqm-human-evaluation", "7fadea281aff8db61cc72fc3d469a4dca78b82a6")
OPEN_BANDIT = Repository("st-tech/zr-obp", "8cbd5fa4558b7ad2ba4781546d6604e4cc3e07c4")
QA_EVAL = Repository("wangcunxiang/QA-Eval", "90007d39d4ef0720984f80d56a586c66d6241e70")
ROUTER_DC = Repository("shuhao02/RouterDC", "0e63989c5bf4363330b8a4616386e3f7f116d9f8")
UPWORTHY = Repository(
    "elilk2/Upworthy-Analysis-Project", "5ff635b171053909b1d63617732924f206b0945b"
)
WMT20 = Repository("jungokasai/billboard", "94c71690539d4dc64ade209055248542504c696c")
WMT21 = Repository("wmt-conference/wmt21-news-systems", "f41750dadbf2ba6ab01ca5380347d253298a3427")
WMT23 = Repository("wmt-conference/ErrorSpanAnnotation", "e7f88b51a5d36dd5a9c9c1d80556f69637716cd4")
