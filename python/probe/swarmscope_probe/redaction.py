"""Hides secrets in text before it is written to a file that others can read.

The rules are in redaction.json. The exporter applies the same ones, in src/secrets.
"""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Iterator

# How strongly a name suggests a secret, weakest first.
GRADES = ("remote", "possible", "likely", "certain")
REMOTE, POSSIBLE, LIKELY, CERTAIN = range(4)
# A value is judged by this many characters, so that a text of many names takes linear time.
CHECKED_LENGTH = 128
# A token starts a word, or follows an escape such as `\n` or `%20`.
TOKEN_BOUNDARY = r"(?:(?<![A-Za-z0-9])|(?<=\\[a-z])|(?<=%[0-9A-Za-z]{2}))"


class Rules:
    """The contents of redaction.json, compiled."""

    def __init__(self) -> None:
        path = os.path.join(os.path.dirname(__file__), "redaction.json")
        with open(path, encoding="utf-8") as file:
            rules = json.load(file)
        tokens = [
            f"{TOKEN_BOUNDARY}((?:{'|'.join(map(re.escape, token['starts']))}){token['rest']})"
            for token in rules["tokens"]
        ]
        shapes = tokens + [shape["pattern"] for shape in rules["shapes"]]
        self.mask: str = rules["mask"]
        self.shapes = [re.compile(pattern, re.ASCII) for pattern in shapes]
        self.assignments = [
            (re.compile(one["pattern"], re.ASCII), one.get("is_prose", False))
            for one in rules["assignments"]
        ]
        # Without its `^`, since `match` anchors it at any position.
        self.value = re.compile(rules["value"].replace("^", "", 1), re.ASCII)
        self.placeholder = re.compile(rules["placeholder"], re.ASCII)
        self.hidden_values = [re.compile(rules["hidden_values"][one], re.ASCII) for one in GRADES]
        self.words = {kind: set(words.split()) for kind, words in rules["words"].items()}


@functools.cache
def _rules() -> Rules:
    return Rules()


def redact(text: str) -> str:
    """`text` with `***` in place of each secret. Call it before the text is cut short."""
    parts: list[str] = []
    shown_from = 0
    for start, end in sorted([*_by_shape(text), *_by_name(text)]):
        if not parts or start > shown_from:
            parts += [text[shown_from:start], _rules().mask]
        shown_from = max(shown_from, end)
    return "".join(parts) + text[shown_from:]


def _by_shape(text: str) -> Iterator[tuple[int, int]]:
    for shape in _rules().shapes:
        for found in shape.finditer(text):
            start, end = _captured(found)
            if not _rules().placeholder.match(text[start:end][:CHECKED_LENGTH]):
                yield start, end


def _by_name(text: str) -> Iterator[tuple[int, int]]:
    rules = _rules()
    for assignment, is_prose in rules.assignments:
        position = 0
        while found := assignment.search(text, position):
            position = found.end(1)
            grade = _grade(found[1])
            if grade is None:
                continue
            if is_prose:
                grade = POSSIBLE if grade >= LIKELY else REMOTE
            head = rules.value.match(text, found.end(), found.end() + CHECKED_LENGTH)
            if head and _is_hidden(grade, text[slice(*_captured(head))]):
                start, position = _captured(rules.value.match(text, found.end()) or head)
                yield start, position


def _captured(found: re.Match[str]) -> tuple[int, int]:
    """Each alternative of a pattern has one group, and this is where the matching one lies."""
    return found.span(found.lastindex or 0)


def _is_hidden(grade: int, value: str) -> bool:
    rules = _rules()
    return not rules.placeholder.match(value) and bool(rules.hidden_values[grade].search(value))


def _words(name: str) -> list[str]:
    """The words of `db_pw`, `secretValue`, `APIKey` or `apikey`, in lower case."""
    known = _rules().words
    words = []
    for word in map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)):
        for mark in known["likely"] | known["possible"]:
            if word.endswith(mark) and word[: -len(mark)] in known["secret_qualifiers"]:
                words += [word[: -len(mark)], mark]
                break
        else:
            words.append(word)
    return words


def _grade(name: str) -> int | None:
    """How strongly `name` suggests a secret. A section, as in `dataset.token`, never lowers it."""
    grades = map(_grade_by_words, (name, name.rpartition(".")[2]))
    return max((grade for grade in grades if grade is not None), default=None)


def _grade_by_words(name: str) -> int | None:
    known, words = _rules().words, _words(name)
    while words and words[-1] in known["fillers"]:
        words.pop()
    if not words or words[-1] in known["descriptions"]:
        return None
    is_variable = not re.search("[a-z]", name)
    grades = []
    for at, word in enumerate(words):
        before = words[at - 1] if at else ""
        after = words[at + 1] if at + 1 < len(words) else ""
        if after in known["descriptions"]:
            continue
        if word.endswith(tuple(known["certain"])):
            grades.append(CERTAIN)
        elif word not in known["likely"] and word not in known["possible"]:
            continue
        elif before in known["secret_qualifiers"]:
            grades.append(CERTAIN)
        elif before in known["innocent_qualifiers"] and word in known["ordinary"]:
            if word in known["likely"]:
                grades.append(REMOTE)
        elif after:
            grades.append(REMOTE)
        else:
            grades.append(LIKELY if word in known["likely"] or is_variable else POSSIBLE)
    return max(grades, default=None)
