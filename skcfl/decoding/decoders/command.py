"""`CommandDecoder`, which runs any program that takes weights and writes n-best lists."""

import logging
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
from scipy import sparse

from skcfl.data.nbest import NBest, storage
from skcfl.decoding.decoders.failures import Fault, check_timeout, ending, kill_group, tail
from skcfl.exceptions import InputError, some_of
from skcfl.io.nbest.reading import read_nbest
from skcfl.io.weights.writing import encoded_weights
from skcfl.linear.export import raw_weights

logger = logging.getLogger("skcfl.decoding")

PLACEHOLDER = re.compile(r"\{(input|output|weights|n_best)\}")
WEIGHT_VALUES = "{weight_values}"
SHELL_OPERATORS = {"<", ">", ">>", "2>", "2>&1", "|", "&&", "||", ";"}
# cdec numbers a list by the id in its source's markup, where there is one.
SEGMENT_ID = re.compile(r"""<seg\b[^>]*\sid=["']?(\d+)""")


class CommandDecoder:
    """Decode with a program such as Moses, cdec or Marian. No shell is involved.

    Blank sources are not sent to the program. Each gets one candidate with empty text.

    Parameters
    ----------
    command : str or sequence of str
        The program and its arguments. A string is split as a POSIX shell would split it, and
        nothing in it is expanded but these:

        - ``{weights}``: the path of a file that holds the weights;
        - ``{weight_values}``: one argument for each weight, for programs that take no such file;
        - ``{input}``: the path of the sources, one a line. Without it, they are standard input;
        - ``{output}``: the path for the n-best lists. Without it, they are standard output;
        - ``{n_best}``: how many candidates are wanted.
    weights_format : str, optional
        A format of `skcfl.write_weights`. By default, ``name value`` lines.
    template : path, optional
        A configuration such as ``moses.ini``. ``{weights}`` is then a copy with the new weights.
    nbest_format : str, optional
        The format of the program's lists. By default it is recognised.
    strip_subwords : bool, default=False
        Join the pieces of BPE and SentencePiece in the program's candidates.
    timeout : float, optional
        Seconds after which the program and all that it started are killed. `decode_loop` has a
        limit of its own, so this one matters when you call ``decode`` yourself.

    Examples
    --------
    >>> CommandDecoder("cdec -c cdec.ini -w {weights} -k {n_best} -r").command
    ('cdec', '-c', 'cdec.ini', '-w', '{weights}', '-k', '{n_best}', '-r')
    """

    def __init__(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        weights_format: str | None = None,
        template: str | os.PathLike[str] | None = None,
        nbest_format: str | None = None,
        strip_subwords: bool = False,
        timeout: float | None = None,
    ) -> None:
        check_timeout(timeout)
        self.command = _arguments(command)
        self.weights_format = weights_format
        self.template = None if template is None else os.fspath(template)
        self.nbest_format = nbest_format
        self.strip_subwords = strip_subwords
        self.timeout = timeout

    def __repr__(self) -> str:
        return f"CommandDecoder({shlex.join(self.command)!r})"

    def decode(self, sources: Sequence[str], weights: Mapping[str, float], n_best: int) -> NBest:
        """Run the program once, and return one list for each source."""
        for source in sources:
            if "\n" in source:
                raise InputError(f"A source must be one line, but {source[:60]!r} is not.")
        lines = [source for source in sources if source.strip()]
        if not lines:
            empty = np.zeros((len(sources), 1, len(weights)))
            return NBest(empty, texts=[[""]] * len(sources), feature_names=list(weights))
        with TemporaryDirectory(prefix="skcfl-") as folder, TemporaryFile() as log:
            try:
                output = self._run(Path(folder), log.fileno(), lines, weights, n_best)
                lists = self._read(output, lines)
            except Fault as fault:
                cause = Fault(fault.problem, tail(log))
                raise cause.of(program_name(self)) from cause
            finally:
                if printed := tail(log):
                    logger.debug("%s", printed)
        return lists if len(lines) == len(sources) else _with_blanks(lists, sources)

    def _run(
        self, folder: Path, log: int, lines: list[str], weights: Mapping[str, float], n_best: int
    ) -> Path:
        paths = {name: folder / name for name in ("input", "output", "weights")}
        paths["input"].write_bytes("".join(f"{line}\n" for line in lines).encode())
        if self._uses("weights"):
            format = self.weights_format or (None if self.template else "name-value")
            files = encoded_weights(raw_weights(weights), paths["weights"], format, self.template)
            for name, content in files.items():
                Path(name).write_bytes(content)
        values = {**paths, "n_best": n_best}
        arguments: list[str] = []
        for argument in self.command:
            if argument == WEIGHT_VALUES:
                arguments += [repr(float(value)) for value in weights.values()]
            else:
                arguments.append(PLACEHOLDER.sub(lambda found: str(values[found[1]]), argument))
        with paths["input"].open("rb") as given, (folder / "printed").open("wb") as printed:
            stdin = subprocess.DEVNULL if self._uses("input") else given.fileno()
            self._wait_for(arguments, stdin, printed.fileno(), log)
        return paths["output"] if self._uses("output") else folder / "printed"

    def _uses(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in argument for argument in self.command)

    def _wait_for(self, arguments: list[str], stdin: int, stdout: int, stderr: int) -> None:
        try:
            process = subprocess.Popen(
                arguments, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise Fault(f"could not be started: {error.strerror}") from None
        try:
            if code := process.wait(self.timeout):
                raise Fault(ending(code))
        except subprocess.TimeoutExpired:
            raise Fault(f"gave no answer within the time limit of {self.timeout:g} s") from None
        finally:
            kill_group(process)

    def _read(self, output: Path, lines: list[str]) -> NBest:
        if not output.exists() or not output.stat().st_size:
            raise Fault(f"returned 0 lists for {len(lines)} sources")
        try:
            lists = read_nbest(output, format=self.nbest_format, strip_subwords=self.strip_subwords)
        except InputError as error:
            reason = str(error).replace(str(output), "its output")
            raise Fault(f"wrote lists that cannot be read: {reason}") from None
        place = {str(each): at for at, each in enumerate(lists.ids)}
        wanted = [
            found[1] if (found := SEGMENT_ID.match(line)) else str(at)
            for at, line in enumerate(lines)
        ]
        missing = [each for each in wanted if each not in place]
        if missing or len(lists) != len(lines):
            detail = f", and none with the id {some_of(missing)}" if missing else ""
            raise Fault(f"returned {len(lists)} lists for {len(lines)} sources{detail}")
        return lists[[place[each] for each in wanted]]


def program_name(decoder: CommandDecoder) -> str:
    return f"`{' '.join(decoder.command)}`"


def _arguments(command: str | Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    try:
        arguments = tuple(shlex.split(command) if isinstance(command, str) else map(str, command))
    except ValueError as error:
        raise InputError(
            f"The decoder's command cannot be split into arguments: {error}."
        ) from None
    if isinstance(command, str) and (operators := SHELL_OPERATORS.intersection(arguments)):
        raise InputError(
            f"The decoder's command holds {min(operators)}, but no shell runs it. Use {{input}} "
            "and {output}, or put the pipeline in a script."
        )
    if WEIGHT_VALUES not in arguments and not any("{weights}" in each for each in arguments):
        raise InputError(
            f"The decoder `{' '.join(arguments)}` would never see the weights: put {{weights}} "
            f"where the path of their file goes, or {WEIGHT_VALUES} as an argument of its own."
        )
    return arguments


def _with_blanks(lists: NBest, sources: Sequence[str]) -> NBest:
    assert lists.texts is not None
    features = storage(lists)[0].features
    shape = (1, features.shape[1])
    zeros = (sparse.csr_array if sparse.issparse(features) else np.zeros)(
        shape, dtype=features.dtype
    )
    decoded = zip(lists, lists.texts, strict=True)
    matrices, texts = zip(
        *(next(decoded) if source.strip() else (zeros, [""]) for source in sources), strict=True
    )
    return NBest(matrices, texts=texts, feature_names=lists.feature_names)
