"""Finding values that look like labels but were not read: offsets, quotes, tags or markup."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from partialab.formats.notes import UnreadNote
from partialab.formats.records import objects, offsets, quotes
from partialab.formats.records.objects import Object, whole_number
from partialab.formats.source import Source
from partialab.formats.tables import fields
from partialab.labels.annotation import Stretch
from partialab.labels.sentence import Record, quoted
from partialab.labels.tokens import cuts_word

# Under these names, words of the text are spans. Under the next, only offsets and numbered tags.
_SPAN = "(span|entit(y|ie)|ent|mention|target|aspect|opinion|keyphrase)"
_SPANS = re.compile(rf"(\w+_)?{_SPAN}s?|({_SPAN}_)?terms?")
_LABELS = re.compile(r"(\w+_)?(labels?|tags?|ner|annotations?|offsets|indices|answers)(_ids)?")
_PIECES = re.compile(r"(\w+_)?(token|word|sent|sentence|paragraph|section|segment|chunk)s")
_NOT_LABELS = re.compile(
    rf"{fields.GUESSES.pattern}|([ux]?pos|chunk|dep|search)(_\w+)?|sent(ence)?_(spans?|offsets)"
    r"|versions|hashtags|cashtags|symbols|urls|user_mentions|media|authors|topics|keywords|categories"
)
_OWNER = "(char|span|token|entity|target|aspect|term|mention|subj|obj)_"
_EDGE = rf"({_OWNER})?({{}})(_(offset|char|token|i\w*x|pos|position))?"
_START = re.compile(_EDGE.format("start|begin|from|offset|s"))
_END = re.compile(_EDGE.format("end|to|stop|length|e"))
_RANGE = re.compile(r"\b(\d{1,7})(?::|, ?| )(\d{1,7})\b")
_TAG = re.compile(r"O|[BIESLU]([-_].+)?|.+[-_][BIES]")
_HTML = (
    "a|abbr|b|big|blockquote|body|button|center|cite|code|d[dlt]|del|div|em|font|h[1-6r]|head|html"
    "|i|ins|kbd|label|li|mark|option|p|pre|q|s|script|small|span|strike|strong|style|su[bp]|t[dhrt]"
    "|title|u|article|bold|italic|inf|sc|xref"
)
_TYPE = r"(PER|PERSON|LOC|LOCATION|ORG|ORGANI[SZ]ATION|GPE|MISC)"
_MARKUP = re.compile(
    rf"""
      <(?!(?i:{_HTML})[\s>])(?P<name>\w++)[^<>]{{0,200}}>[^<>]{{1,200}}</(?P=name)>
    | <START:\w+> | <[^<>:]{{1,80}}:[A-Z]{{2,}}> | \{{\{{\w+:[^{{}}]{{1,80}}\}}\}}
    | \[[^][]{{1,80}}\](\([A-Za-z_-]+\)|\{{"entity"|[_/]?[A-Z]{{3,}}\b)
    | \[({_TYPE}:?|[a-z_]+\ :)\ [^][]{{1,80}}\] | \[[^][]{{1,80}}[ |\#]{_TYPE}\*?\]
    | (?<!\S)[^\s/:]{{1,80}}[/|:_]([BI]-[A-Za-z]\w+|{_TYPE})(?![\w/-]) | \b[BI]-{_TYPE}\b
    | (?<!\S)([^\s/:]{{0,80}}[a-z][/|:_][A-Z][A-Z$]{{0,4}}\ ){{3}}
    | \#{{4}}(\[|[^\s\#]{{1,80}}=) | \$T\$ | @@[^@\#]{{1,80}}\#\# | \b\w++\\B\b | ^\d+\|[ta]\|
    | ="{_TYPE}"> | \[\ [^][|]{{1,80}}\|\ \w+\ \] | \{{["']entities["']: | \b\d+,\d+\ \w*\#[A-Z]
    | \t[BI](-\w+$|\t\S+\t)
    """,
    re.VERBOSE | re.MULTILINE,
)
_MAX_IDLE = 1000
"""After this many values with no span, a key is taken for metadata, which keeps imports fast."""

_CONVERT = 'if they are labels, list them under "spans" with a start, end and label'


class Unread:
    """What a file has that looks like labels and was not read. Get it with ``source.once``."""

    def __init__(self, source: Source) -> None:
        self._notes = source.notes
        self._fits: Counter[str] = Counter()
        self._idle: Counter[str] = Counter()
        self._unmarked: dict[str, Any] = {}
        self.has_spans = False
        self.named: dict[str, bool] = {}
        """What has been named, and whether the labels that were read may lack its spans."""

    def add(self, what: str, advice: str | None = None, *, lacking: bool = True) -> None:
        """Name something that was not read. If ``lacking``, the file is not fully labelled."""
        effect = ", so their unmarked words are left unknown" * lacking
        note = f"files with unread spans in {what}{effect} ({advice or _CONVERT})"
        self._notes[UnreadNote(note)] += what not in self.named
        self.named.setdefault(what, lacking)

    def examine(self, values: Object, record: Record) -> None:
        """Look for spans in a record's unread values. Those that its labels have do not count."""
        for key, cell in values.items():
            if cell in ("", [], None) or self._idle[key] > _MAX_IDLE:
                continue
            value, name = objects.nested_or_plain(cell, cut=True), key
            if not isinstance(value, list | dict):
                if self.has_spans:  # beside spans, a plain "target" or "start" is metadata
                    name = "" if _SPANS.fullmatch(fields.plain(key)) else key
                elif _START.fullmatch(fields.plain(key)):
                    value = {k: v for k, v in values.items() if not isinstance(v, list | dict)}
            found = [*_claims(name, value, "", record)]
            self._fits[key] += 1 if any(found) else -bool(found)
            self._idle[key] += value != [] and self._fits[key] <= 0
            spans = [span for each in record.annotations for span in each.spans]
            for places in filter(None, found):
                if not any(s.start < end and start < s.end for start, end in places for s in spans):
                    self._unmarked[key] = value

    def found(self) -> dict[str, Any]:
        """The keys, each with a value, that fit their texts too often for it to be chance."""
        return {key: value for key, value in self._unmarked.items() if self._fits[key] > 0}


def markup_in(texts: Sequence[str], share: float = 0) -> str | None:
    """An example of labels written into at least a ``share`` of the texts, and not by chance."""
    found = [each[0] for text in texts if (each := _MARKUP.search(text, 0, 100_000))]
    sure = [each for each in found if re.search(rf"\b{_TYPE}\b", each)]
    least = max(share * len(texts), 0 if sure else min(len(texts) / 3, 2 + len(texts) / 50))
    return quoted((sure or found)[0]) if found and len(found) >= least else None


def holds_spans(source: Source, key: str, text: str) -> bool:
    """Whether the first records have spans or tags under ``key``, and so not names of types."""
    unread = Unread(source)
    for data in objects.sampled_objects(source):
        unread.examine({"labels": data.get(key)}, Record(objects.cell_in(data, text)))
    return bool(unread.found())


def _claims(key: str, value: Any, under: str, record: Record) -> Iterator[Sequence[Stretch]]:
    """For each thing in a value that has the form of a span, the places where it fits the text.

    ``under`` says whether the names above the value suggest "spans", "labels" or neither.
    """
    text, name = record.text, fields.plain(key)
    if _NOT_LABELS.fullmatch(name):
        return
    by_type = key and isinstance(value, list) and (under or key.isupper())
    named = "labels" if _LABELS.fullmatch(name) else ""
    under = "spans" if by_type or _SPANS.fullmatch(name) else under or named
    if isinstance(value, str):
        if len(value) > len(text) and text not in value and (marked := markup_in([value])):
            yield [p for word in re.findall(r"\w+", marked) for p in quotes.places_of(word, text)]
        yield from _tagged(value.replace(",", " ").split(), under, record)
        yield from (_marked(edges, False, text) for edges in _RANGE.findall(value) if under)
        for words in re.split("[,;:|()]", value) if under == "spans" else ():
            is_part = 1 < len(words) < len(text.strip()) and words.strip().lower() in text.lower()
            yield quotes.places_of(words.strip(), text) if is_part else ()
    elif isinstance(value, dict):
        if "subj_type" in value or (not key and value.keys() & offsets.TYPES):
            under = under or "labels"
        names = [each for edge in (_START, _END) for each in fields.matching(value, edge)[:1]]
        if len(names) == 2:
            yield _marked([value[each] for each in names], bool(under), text)
        for inner, each in value.items():
            yield from _claims(inner, objects.nested_or_plain(each), under, record)
        if under == "spans" and key:  # the words may be the keys, with their types as values
            yield from _claims("", [k for k in value if type(value[k]) is str], under, record)
    elif isinstance(value, list):
        if len(value) >= len(text.split()) and name.endswith(("offsets", "spans")):
            under = ""  # those of every token
        rows = [[*row.values()] if isinstance(row, dict) else row for row in value]
        columns = zip(*rows, strict=False) if all(type(row) is list for row in rows) else ()
        yield from _tagged(value, under, record)
        yield from (places for column in columns for places in _tagged(column, "", record))
        edges = [each for each in value if whole_number(each) is not None]
        is_span = (len(edges) == 2 and str in map(type, value)) or (under and len(edges) >= 2)
        if is_span and len(value) <= (2 if key else 4):
            yield _marked(edges[:2], len(value) > 2, text)
        for each in value:
            if _PIECES.fullmatch(name):  # a piece of the text is no span, but may have some
                pairs = each.items() if isinstance(each, dict) else ()
                each = {k: v for k, v in pairs if isinstance(v, list | dict)}
            typed = type(each) is list or (type(each) is dict and each.keys() & offsets.TYPES)
            within = "spans" if typed and quotes.is_quote(each) else under
            yield from _claims("", each, within, record)


def _marked(edges: Sequence[Any], typed: bool, text: str) -> Sequence[Stretch]:
    """Offsets fit if they mark whole words. With a type, they may be in any unit, or a length."""
    start, end = (whole_number(e[0] if e and isinstance(e, list) else e) for e in edges)
    if start is None or end is None or min(start, end) < 0 or max(start, end) > len(text):
        return ()
    if not typed and (start, end) == (0, len(text)):
        return ()
    end += cuts_word(text, end) and end - start > 1  # it may be inclusive
    is_cut = start >= end or cuts_word(text, start) or cuts_word(text, end)
    return [(0, len(text))] * typed if is_cut else [(start, end)]


def _tagged(values: Sequence[Any], under: str, record: Record) -> Iterator[Sequence[Stretch]]:
    tags = [str(value) for value in values]
    outside = "0" if under and all(tag.lstrip("-").isdigit() for tag in tags) else "O"
    # In Portuguese, O is a word.
    has_outside = outside in tags and tags.count(outside) > len(re.findall(r"\bO\b", record.text))
    if len(tags) > 1 and (has_outside or all(map(_TAG.fullmatch, tags))):
        words = record.tokens or [word.span() for word in re.finditer(r"\S+", record.text)]
        if len(tags) == len(words):
            yield from ([word] for word, tag in zip(words, tags, strict=True) if tag != outside)
        elif "O" in tags and max(map(len, tags)) > 1 and all(map(_TAG.fullmatch, tags)):
            yield [(0, len(record.text))]
