"""Run a decoder in a child process, so that a crash or a hang in it can be reported.

joblib cannot do this alone: with one job it works in the calling process, and it can neither stop
a thread nor show what a dead worker printed. Children are kept between calls, since a decoder may
take long to load its models. Requests and replies are pickles, and pass only between the two.
"""

import atexit
import faulthandler
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from skcfl.decoding.decoders.calls import Answer, attempt, build, call
from skcfl.decoding.decoders.failures import Fault, ending, kill_group, tail
from skcfl.exceptions import SkcflWarning

# A joblib worker is never told that a run has ended, so its children leave after this many seconds.
IDLE_LIMIT = 300.0
START_LIMIT = 300.0
GRACE = 2.0  # seconds in which a child may clean up after it was told to stop
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Child:
    def __init__(self, run: str, threads: int | None) -> None:
        self.run, self.busy, self.timed_out = run, True, False
        self.idle_timer: threading.Timer | None = None
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        limits = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-u", "-c", PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=limits | dict(os.environ),
            start_new_session=True,
        )
        self._is_ready = False

    def ask(self, request: tuple, timeout: float) -> Answer:
        try:
            if not self._is_ready:  # starting Python does not count against the decoder's time
                self._is_ready = self._exchange("ready?", START_LIMIT) == "ready"
            reply = self._exchange(request, timeout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            reply = Fault(f"crashed: its process {ending(self._process.returncode)}")
        if self.timed_out:
            reply = Fault(f"gave no answer within the time limit of {timeout:g} s")
        output = tail(self._log)
        if isinstance(reply, Fault):
            parts = [output] if reply.output in output else [output, reply.output]
            raise Fault(reply.problem, "\n".join(parts).strip("\n"))
        return reply._replace(output=output)

    def _exchange(self, request: Any, timeout: float) -> Any:
        alarm = _start_timer(timeout, self._time_out)
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        finally:
            alarm.cancel()

    def _time_out(self) -> None:
        self.timed_out = True
        self.stop()

    def stop(self) -> None:
        """Ask first, so that the decoder can stop the programs that it runs."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE)
        kill_group(self._process)

    def close(self) -> None:
        with _lock:
            _children.discard(self)
        if self.idle_timer:
            self.idle_timer.cancel()
        if self._process.returncode is None:
            self.stop()
        for stream in (self._process.stdin, self._process.stdout, self._log):
            with suppress(OSError):
                stream.close()


_children: set[Child] = set()
_ended_runs: set[str] = set()
_lock = threading.Lock()


def watched_call(
    run: str,
    packed_decoder: bytes,
    sources: Sequence[str],
    weights: Mapping[str, float],
    n_best: int,
    timeout: float,
    threads: int | None,
) -> Answer:
    """Decode in a child that belongs to this run."""
    child = _borrow(run, threads)
    try:
        answer = child.ask((packed_decoder, sources, weights, n_best), timeout)
    except BaseException:
        child.close()
        raise
    with _lock:
        child.idle_timer = _start_timer(IDLE_LIMIT, lambda: _close_if_idle(child))
        child.busy = False
    return answer


@atexit.register
def end_run(run: str | None = None) -> None:
    """Stop this process's children of one run, or of all runs."""
    with _lock:
        children = [child for child in _children if run in (None, child.run)]
        _ended_runs.update(child.run for child in children)
    for child in children:
        if child.busy:
            child.stop()  # the thread that waits for it closes it
        else:
            child.close()


def _borrow(run: str, threads: int | None) -> Child:
    with _lock:
        if run in _ended_runs:
            raise Fault("was stopped")
        for child in _children:
            if child.run == run and not child.busy and child.idle_timer:
                child.idle_timer.cancel()
                child.busy = True
                return child
        _children.add(child := Child(run, threads))
        return child


def _close_if_idle(child: Child) -> None:
    with _lock:
        if child.busy:
            return
        child.busy = True
    child.close()


def _start_timer(seconds: float, action: Any) -> threading.Timer:
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), action)
    timer.daemon = True
    timer.start()
    return timer


class _Stopped(BaseException):
    """Not SystemExit, which the registry and many a decoder catch before they carry on."""


def serve() -> None:
    """The child's side."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever the decoder prints joins its error output
    # The C stack that Python 3.14 adds would crowd the decoder's own last words out.
    faulthandler.enable(**({"c_stack": False} if sys.version_info >= (3, 14) else {}))
    logger = logging.getLogger("skcfl.decoding")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.DEBUG)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def stop(*_: object) -> None:
        raise _Stopped

    with suppress(_Stopped, BrokenPipeError):
        signal.signal(signal.SIGTERM, stop)
        threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
        for reply in _replies(iter(inbox.get, None)):
            pickle.dump(reply, replies)
            replies.flush()


def _replies(requests: Iterator[Any]) -> Iterator[Any]:
    decoder, heard, show = None, [], warnings.showwarning

    def keep(message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
        if issubclass(category, SkcflWarning):  # nobody reads the output unless a call fails
            heard.append((f"{filename}:{lineno}", str(message)))
        show(message, category, filename, lineno)

    warnings.showwarning = keep
    warnings.simplefilter("default", SkcflWarning)  # the parent's filters decide
    next(requests, None)
    yield "ready"
    for packed, *arguments in requests:
        try:
            if decoder is None:
                decoder = attempt("could not be loaded", lambda p: build(pickle.loads(p)), packed)
            yield Answer(call(decoder, *arguments), warnings=tuple(heard))
        except Fault as fault:
            yield fault
        heard.clear()


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """Pass requests on. When the parent is gone, however it went, leave nothing running."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    except (EOFError, pickle.UnpicklingError):
        inbox.put(None)
    if sys.platform != "win32":
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(GRACE)
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)
