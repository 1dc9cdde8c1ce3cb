"""Turn a conversation and its answers into a generator's tokens."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from skcfl import InputError, SkcflWarning
from skcfl_transformers.conversations import Answer, Turns, joined, newest, shortened

# Unicode keeps these for a program's own use. One goes into each control token that a user's text
# spells, so that it is not taken for the template's. The other shows where the answer ends.
_BREAK, _END = "\ufdd0", "\ufdd1"

Tokens = list[int]


class Prompter:
    """Lays out texts as the model reads them. ``prompt`` wraps the user's last turn.

    Only the chat template and ``prompt`` can give control tokens. In sources and answers,
    ``<|im_end|>`` is ten characters like any others.
    """

    def __init__(self, model: Any, tokenizer: Any, prompt: str = "{source}") -> None:
        self._tokenizer, self._prompt, self._name = tokenizer, prompt, model.name_or_path
        self._translates = model.config.is_encoder_decoder
        self._positions = (
            getattr(model.config, "max_position_embeddings", None) or tokenizer.model_max_length
        )
        ends = [*np.ravel(model.generation_config.eos_token_id), tokenizer.eos_token_id]
        self._ends = [int(end) for end in ends if end is not None]
        self._controls = {
            at: token.content
            for at, token in tokenizer.added_tokens_decoder.items()
            if token.special or at in self._ends
        }
        names = sorted(self._controls.values(), key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, names)) or '(?!)'})")
        self._frames = {side: self._frame(side) for side in ("text", "text_target")}

    def input_tokens(self, turns: Turns, n_new: int, *, may_cut: bool = False) -> Tokens:
        """Leave room for ``n_new`` more. The oldest turns go first, and ``prompt`` is never cut."""
        room = self._positions - (0 if self._translates else n_new)

        def fits(turns: Turns) -> bool:
            return len(self._input(self._laid_out(turns))) <= room

        whole = newest(turns, fits, keep_system=True)
        if not fits(kept := shortened(whole, fits)):
            raise InputError(
                f"The model {self._name} has {self._positions} positions, which the prompt and "
                f"{n_new} tokens of output use up without any source."
            )
        if kept != whole and not may_cut:
            raise InputError(
                f"The source that begins {whole[0].text[:40]!r} is too long for {self._name}: "
                f"{len(joined(kept)):,} of its {len(joined(whole)):,} characters fit. Split it, "
                + ("" if self._translates else "lower max_new_tokens, ")
                + "or choose a model with a longer context."
            )
        if kept != whole:
            warnings.warn(
                f"The source that begins {whole[0].text[:40]!r} is too long for {self._name}, "
                f"which saw only its start and its end: {len(joined(kept)):,} of "
                f"{len(joined(whole)):,} characters.",
                SkcflWarning,
                stacklevel=2,
            )
        return self._input(self._laid_out(kept))

    def list_tokens(self, turns: Turns, answers: Sequence[Answer]) -> tuple[Tokens, list[Tokens]]:
        """The input's tokens, and all those of each answer. If both are long, each gets half."""
        outputs = [self._output(turns, answer) for answer in answers]
        longest = max(map(len, outputs))
        return self.input_tokens(turns, min(longest, self._positions // 2), may_cut=True), outputs

    def _output(self, turns: Turns, answer: Answer) -> Tokens:
        """The answer as the model would generate it."""
        text = self._as_text(answer.text)
        if self._translates:
            opening, closing = self._frames["text_target"]
            tokens = opening + self._encoded(text, "text_target")
        else:
            body, _, rest = self._laid_out(turns, text).rpartition(_END)
            before, whole = self._input(self._laid_out(turns)), self._input(body)
            # Generation cannot make a token that spans the joint.
            tokens = whole[len(before) :] if whole[: len(before)] == before else self._encoded(text)
            closing = self._encoded(rest)
        if tokens and not answer.has_ended:
            return tokens
        # A chat template may go on after its end token.
        last = next((at for at, token in enumerate(closing) if token in self._ends), None)
        return tokens + (closing + self._ends[-1:] if last is None else closing[: last + 1])

    def _laid_out(self, turns: Turns, answer: str | None = None) -> str:
        if not self._tokenizer.chat_template:
            text = self._prompt.replace("{source}", self._as_text(joined(turns)))
            if answer is None:
                return text
            # Candidates are stripped, so the space between the two is put back.
            return text + (" " if text[-1:].strip() and answer[:1].strip() else "") + answer + _END
        messages = [{"role": role, "content": self._as_text(text)} for role, text in turns]
        for message in [each for each in messages if each["role"] == "user"][-1:]:
            message["content"] = self._prompt.replace("{source}", message["content"])
        if answer is not None:
            messages.append({"role": "assistant", "content": answer + _END})
        try:
            return self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=answer is None, tokenize=False
            )
        except jinja2.TemplateError as error:
            raise InputError(
                f"The chat template of {self._name} refuses the conversation that begins "
                f"{turns[0].text[:40]!r}: {error}. Choose a model that knows its roles."
            ) from error

    def _input(self, text: str) -> Tokens:
        tokenizer = self._tokenizer
        opening, closing = ([], []) if tokenizer.chat_template else self._frames["text"]
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        return opening + self._encoded(text) + closing or [start]

    def _as_text(self, text: str) -> str:
        return self._control.sub(lambda found: found[0][:1] + _BREAK + found[0][1:], text)

    def _encoded(self, text: str, side: str = "text") -> Tokens:
        if _BREAK not in text:
            return self._ids(text, side)
        tokens = []
        for at, part in enumerate(self._control.split(text)):
            tokens += self._ids(part, side) if at % 2 else self._plain(part, side)
        return tokens

    def _plain(self, text: str, side: str) -> Tokens:
        tokens = []
        for token in self._ids(text.replace(_BREAK, ""), side, split_special_tokens=True):
            # Some vocabularies also hold their control tokens as ordinary words.
            if token in self._controls and token != self._tokenizer.unk_token_id:
                for letter in self._controls[token]:
                    tokens += self._ids(letter, side)
            else:
                tokens.append(token)
        return tokens

    def _ids(self, text: str, side: str, **options: Any) -> Tokens:
        options[side] = text
        return self._tokenizer(**options, add_special_tokens=False, verbose=False).input_ids

    def _frame(self, side: str) -> tuple[Tokens, Tokens]:
        """What the tokenizer adds before and after a text."""
        if side == "text_target" and not self._translates:
            return [], []
        found = self._tokenizer(**{side: "a"}, return_special_tokens_mask=True)
        own = np.flatnonzero(np.equal(found.special_tokens_mask, 0))
        return found.input_ids[: own[0]], found.input_ids[own[-1] + 1 :]
