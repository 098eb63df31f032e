"""Finds the one file that a shell command shows or edits. Many agents have no other tool."""

import posixpath
import re
import shlex
from typing import NamedTuple

from analyzer.transcripts.records import Use

COMMAND_CHARS = 10_000

_PATH = r"[\w./~][\w./~@+-]*"
_WHOLE_FILE = re.compile(rf"""cat +(["']?)({_PATH})\1""")
_VIEWERS = ("cat", "nl", "head", "tail", "sed", "less", "more", "bat")
_COMMAND = re.compile(
    rf"(?:cd +({_PATH}) *&& *)?((?:{'|'.join(_VIEWERS)}) .*?)(?: 2>&1| 2> ?/dev/null)?", re.DOTALL
)
_OPERATOR = re.compile(r"[();<>|&]+")
_COUNT = re.compile(r"\+?\d+")


class Touched(NamedTuple):
    use: Use
    path: str
    partial: bool


def file_touched_by(command: str) -> Touched | None:
    """The file that a command shows or edits, or None if the command does anything more."""
    command = command.strip()
    if whole := _WHOLE_FILE.fullmatch(command):
        return Touched("shell", whole[2], False)
    if len(command) > COMMAND_CHARS or not (found := _COMMAND.fullmatch(command)):
        return None
    if not (stages := _pipeline(found[2])):
        return None
    program, *words = stages[0]
    options = [word for word in words if word.startswith("-")]
    operands = [word for word in words if word and word not in options]
    use: Use = "shell"
    if program == "sed":
        use = "edit" if any(each.startswith(("-i", "--in-place")) for each in options) else use
        del operands[:1]  # its script
    operands = [each for each in operands if not _COUNT.fullmatch(each)]
    if len(operands) != 1 or not re.fullmatch(_PATH, operands[0]):
        return None
    return Touched(use, posixpath.join(found[1] or "", operands[0]), True)


def _pipeline(command: str) -> list[list[str]]:
    """The words of each stage, if there is nothing but viewers with pipes between them."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    stages: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                stages.append([])
            elif _OPERATOR.fullmatch(word):
                return []
            else:
                stages[-1].append(word)
    except ValueError:  # an unclosed quotation
        return []
    return stages if all(each and each[0] in _VIEWERS for each in stages) else []
