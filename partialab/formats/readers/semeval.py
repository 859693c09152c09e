"""The XML of SemEval 2014 to 2016 aspect-based sentiment, and of MAMS."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from partialab.errors import DataError
from partialab.formats.limits import MAX_DEPTH
from partialab.formats.records import objects, offsets
from partialab.formats.records.offsets import Mark
from partialab.formats.records.unread import Unread
from partialab.formats.source import BadRecord, Source
from partialab.labels.annotation import Annotation, Kind
from partialab.labels.schema import Label, make_label
from partialab.labels.sentence import Record

_OPENING = re.compile(r"\s*<(\?xml|!doctype|!--|(reviews?|sentences?|view)[\s>])", re.IGNORECASE)
_ROOTS = ("reviews", "review", "sentences", "sentence")
_OF_SPAN = re.compile(r"(\w+_)?(from|start|begin|offset|target|term|aspect|entity|mention|span)")
_USUAL = {"target_from": "from", "target_to": "to", "start": "from", "end": "to", "term": "target"}


@dataclass
class _Sentence:
    line: int
    id: str | None
    review: str | None
    out_of_scope: bool
    text: list[str] = field(default_factory=list)
    opinions: list[tuple[int, dict[str, str]]] = field(default_factory=list)


class _Collector(ContentHandler):
    """Gathers sentences and their opinions, each with its line."""

    def __init__(self, source: Source, line: Callable[[], int]) -> None:
        super().__init__()
        self.sentences: list[_Sentence] = []
        self._source, self._line = source, line
        self._open: list[str] = []
        self._review: str | None = None

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        element, wanted = name.lower(), not self._source.options.ignore_labels
        values = {key.lower(): value for key, value in attrs.items()}
        if len(self._open) >= MAX_DEPTH:
            cause = f"the XML is nested more than the limit of {MAX_DEPTH} levels deep; flatten it"
            raise self._source.error(self._line(), cause)
        if not self._open and element == "view":
            cause = "this is a Label Studio labelling config, which holds no text or labels"
            raise self._source.error(None, f"{cause}; import the project's JSON export")
        if not self._open and element not in _ROOTS:
            cause = f"XML that starts with <{name}> is not SemEval or MAMS"
            raise self._source.error(self._line(), f"{cause}; convert it to JSON Lines or CoNLL")
        if element == "review":
            self._review = values.get("rid", values.get("id"))
        elif element == "sentence":
            outside = values.get("outofscope", "").lower() == "true"
            self.sentences.append(_Sentence(self._line(), values.get("id"), self._review, outside))
        elif element in ("opinion", "aspectterm") and "sentence" in self._open and wanted:
            for other, usual in _USUAL.items():
                if other in values and usual not in values:
                    values[usual] = values.pop(other)
            self.sentences[-1].opinions.append((self._line(), values))
            values = {key: "" for key in values if key not in ("from", "target")}
        elif element in ("opinion", "aspectcategory"):
            self._source.notes["opinions without a target left out"] += 1
        held = [key for key in (element, *values) if _OF_SPAN.fullmatch(key)]
        if wanted and element not in (*_ROOTS, "br") and (held or "text" in self._open):
            what = " ".join([name, *(key for key in held if key != element)])
            self._source.once(Unread).add(f"<{what}>", "write each as <Opinion target from to>")
        self._open.append(element)

    def endElement(self, name: str) -> None:
        if self._open.pop() == "review":
            self._review = None

    def characters(self, content: str) -> None:
        if "text" in self._open and "sentence" in self._open:
            self.sentences[-1].text.append(content)


def recognises(source: Source) -> bool:
    """Whether the file starts as XML does."""
    return bool(_OPENING.match(source.head[0]))


def read(source: Source) -> Iterator[Record | DataError]:
    """A record for each sentence, with a span for each opinion that has a target."""
    sentences, notes = _parse(source), source.notes
    opinions = [values for sentence in sentences for _, values in sentence.opinions]
    # If no opinion has a target attribute, the file does not say that there are no spans.
    targeted = [values for values in opinions if values.keys() & {"target", "from"}]
    typed = any(_label(values, source.without_notes()) for values in targeted)
    kind: Kind = "full" if typed else "segmentation"
    for sentence in sentences:
        text = "".join(sentence.text)
        try:
            found = [_mark(source, line, values) for line, values in sentence.opinions]
            spans = offsets.placed([mark for mark in found if mark], text, source)
        except DataError as error:
            yield error
            continue
        except BadRecord as error:
            name = f" (id {sentence.id})" if sentence.id else ""
            yield source.error(sentence.line, f"{error}{name}")
            continue
        if len(spans) < len(found):
            notes["opinions without a target left out"] += len(found) - len(spans)
        if targeted and sentence.out_of_scope and not spans:
            notes["out-of-scope sentences read as having no spans"] += 1
        annotations = (Annotation(kind, spans),) if targeted else ()
        yield Record(text, annotations, sentence.id, sentence.review, line=sentence.line)


def _parse(source: Source) -> list[_Sentence]:
    parser = DefusedExpatParser()
    skipped = 0

    def line() -> int:
        return skipped + (parser.getLineNumber() or 1)

    collector = _Collector(source, line)
    parser.setContentHandler(collector)
    try:
        for number, content in source.lines():
            # XML allows nothing before its declaration, but editors leave blank lines there.
            if number == skipped + 1 and not (content := content.lstrip()):
                skipped = number
            else:
                parser.feed(content + "\n")
        parser.close()
    except SAXParseException as error:
        cause = f"not well-formed XML ({error.getMessage()}); fix the syntax"
        raise source.error(skipped + (error.getLineNumber() or 1), cause) from None
    except DefusedXmlException:
        cause = "the XML declares entities or an external DTD, which are never expanded"
        raise source.error(line(), f"{cause}; remove the DOCTYPE") from None
    return collector.sentences


def _mark(source: Source, line: int, values: dict[str, str]) -> Mark | None:
    target, edges = values.get("target"), [values.get("from", ""), values.get("to", "")]
    if target == "NULL" or (not target and set(edges) <= {"", "0"}):
        return None
    start, end = map(objects.whole_number, edges)
    if start is None or end is None:
        given = " and ".join(map(repr, edges))
        raise source.error(line, f'"from" and "to" must be whole numbers, not {given}')
    return Mark(start, end, _label(values, source), target or None)


def _label(values: dict[str, str], source: Source) -> Label:
    stated = {facet: values.get(facet, "").strip() for facet in ("category", "polarity")}
    names = {facet: offsets.type_name(name, source) for facet, name in stated.items() if name}
    return make_label(names) or offsets.labels_in({**values, "target": None}, (), source)[0]
