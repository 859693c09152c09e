"""Suggestions for a user's own Label Studio project, in the terms of its label config."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from partialab.errors import UsageError
from partialab.labels.predictions import Prediction
from partialab.labels.schema import Schema, label_name
from partialab.screens.results import Json, region_item


@dataclass(frozen=True)
class LabelConfig:
    """A ``<Text>`` tag, the task's ``field`` that it shows, and the ``<Labels>`` that mark it."""

    text: str
    field: str
    controls: dict[str, dict[str, str]]
    """For each control, the value that it stores for each name, in lower case."""

    @classmethod
    def of(cls, xml: str, schema: Schema) -> Self:
        """Read the first text that has labels, of which one must be named like a model's type."""
        try:
            root = fromstring(xml)
        except (ParseError, ValueError) as error:
            raise UsageError(f"The label config is not plain, valid XML: {error}.") from None
        for text in root.iter("Text"):
            name, value = text.get("name", ""), text.get("value", "")
            own = (each for each in root.iter("Labels") if each.get("toName") == name)
            controls = {each.get("name", ""): dict(_options(each)) for each in own}
            if controls and value.startswith("$") and text.get("valueType", "text") == "text":
                break
        else:
            raise UsageError(
                'The label config needs a <Text value="$field"> that holds the text itself, and '
                "<Labels> that mark it."
            )
        offered = {
            part for each in controls.values() for key in each for part in (key, *key.split("/"))
        }
        if schema.facets and offered.isdisjoint(each.casefold() for _, each in schema.pairs()):
            raise UsageError(
                f"No label of the config is named like a type of the model. {schema.listed()} "
                'Rename the labels, or name a type in each, as in <Label value="Person" '
                'predicted_values="PER"/>.'
            )
        return cls(name, value[1:], controls)

    def text_in(self, data: Json) -> str:
        """A task's text. An import of plain text stores it under a placeholder."""
        value = data.get(self.field, data.get("$undefined$"))
        return value if isinstance(value, str) else ""

    def result(self, prediction: Prediction) -> list[Json]:
        """A region for each span, in each control that has one of its types."""
        items = []
        for index, span in enumerate(prediction.spans):
            names = [label_name(span.label), *(name for _, name in span.label)]
            for control, options in self.controls.items():
                fitting = [options[key] for key in map(str.casefold, names) if key in options]
                # A model without types takes the first label.
                for value in (fitting if span.label else [*options.values()])[:1]:
                    item = region_item(f"span{index}", span, control, value, prediction.text)
                    items.append(item | {"to_name": self.text, "score": span.score})
        return items


def _options(control: Element) -> Iterator[tuple[str, str]]:
    for label in control.iter("Label"):
        value = label.get("value", "")
        stored = label.get("alias") or value
        for name in (value, stored, *label.get("predicted_values", "").split(",")):
            if name.strip():
                yield name.strip().casefold(), stored
