"""Keeps names from plugins and folders as text, whatever they are written into."""

import re

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "→": r"$\to$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
}


def csv_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula. Numbers need no such care."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r\n]", text) else text


def printable(text: str) -> str:
    """One line, without the control characters that would drive a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def markdown(text: str) -> str:
    """Text for a paragraph or a table's cell. An underscore inside a word needs no escape."""
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))
