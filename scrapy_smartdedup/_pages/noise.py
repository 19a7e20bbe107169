"""Find what differs between two answers that ought to be equal, and take it out of a page."""

from zlib import crc32

from .text import has_digit, wording

Texts = dict[int, bytes]  # clauses by place
Marks = dict[str, list[int]]  # by place: the wordings whose figures change, or WHOLE

WHOLE = 0  # in place of a wording: all that stands in the place
TOKEN = 3  # words; a change this short, after a clause that stays, is marked by that clause
MAX_MARKS = 200  # places; a page that differs in more is no use as a witness


def split(text: bytes) -> list[bytes]:
    return [*filter(None, text.split(b","))]


def _after(words: bytes) -> int:
    return crc32(b"after " + words)


def _changes(text: bytes, other: bytes) -> set[int]:
    """Return the narrowest marks that cover what the first text has and the other lacks."""
    steady, wordings = set(split(other)), set(split(wording(other)))
    marks, before = set(), b""
    for clause, words in zip(split(text), split(wording(text)), strict=True):
        if clause not in steady:
            is_token = before in steady and clause.count(b" ") < TOKEN
            marks.add(
                crc32(words)
                if words in wordings
                else _after(wording(before))
                if is_token
                else WHOLE
            )
        before = clause
    return marks


def differences(first: Texts, second: Texts) -> Marks:
    marks: Marks = {}
    for place in first.keys() & second.keys():
        one, other = first[place], second[place]
        if one != other and (changes := _changes(one, other) | _changes(other, one)):
            marks[str(place)] = sorted(changes)
    return marks if len(marks) <= MAX_MARKS else {}


def marks_of(text: bytes) -> list[tuple[int, int]]:
    """Return for each clause the marks that would cover it."""
    wordings = split(wording(text))
    return list(zip(map(crc32, wordings), map(_after, [b"", *wordings]), strict=False))


def without(texts: Texts, marks: Marks) -> Texts:
    kept = dict(texts)
    for name, known in marks.items():
        if text := kept.get(place := int(name)):
            pairs = () if WHOLE in known else zip(split(text), marks_of(text), strict=True)
            kept[place] = b",".join(
                [one for one, (a, b) in pairs if a not in known and b not in known]
            )
    return kept


def figures_as_marks(texts: Texts) -> Marks:
    return {
        str(place): [crc32(words) for words in wording(text).split(b",") if b"#" in words]
        for place, text in texts.items()
        if has_digit(text)
    }
