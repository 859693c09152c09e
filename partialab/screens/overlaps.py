"""What it means when an annotator's spans overlap: the newer one is a correction of the older."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from partialab.labels.annotation import Stretch
from partialab.screens.names import HIGHLIGHT
from partialab.screens.results import Entry

SUGGESTED, CHANGED, DRAWN = "prediction", "prediction-changed", "manual"
"""The ``origin`` that the editor gives a region."""


@dataclass(frozen=True)
class Region:
    """One span in the editor, with an entry for each control that labels it."""

    place: Stretch
    origin: object
    entries: list[Entry]

    @property
    def dragged(self) -> Stretch:
        """Its offsets before they were widened to whole tokens."""
        value = self.entries[0].raw["value"]
        return value["start"], value["end"]


def regions_of(entries: Iterable[Entry]) -> list[Region]:
    """The regions, oldest first. A suggestion that was changed is newer than an untouched one."""
    found: dict[tuple[str, Stretch], Region] = {}
    for entry in sorted(entries, key=lambda entry: entry.position):
        if entry.place and entry.control != HIGHLIGHT:
            region = Region(entry.place, entry.raw.get("origin"), [])
            found.setdefault((str(entry.raw.get("id")), entry.place), region).entries.append(entry)
    return sorted(found.values(), key=lambda region: region.origin != SUGGESTED)


def replaces(newer: Region, older: Region) -> bool:
    """Whether ``newer`` corrects ``older``. A result that no editor made has no corrections."""
    return newer.origin in (CHANGED, DRAWN) and overlap(newer.place, older.place)


def overlap(one: Stretch, other: Stretch) -> bool:
    """Whether two stretches share a character."""
    return one[0] < other[1] and other[0] < one[1]


def corrected(entries: list[Entry]) -> list[Entry]:
    """The entries without the regions that were replaced.

    A region that lacks a facet takes it from the one region that it replaced, so that correcting
    a boundary needs no key.
    """
    kept: list[Region] = []
    for region in regions_of(entries):
        gone = [older for older in kept if replaces(region, older)]
        own = {entry.control for entry in region.entries if entry.values}
        inherited = [
            replace(entry, place=region.place)
            for entry in (gone[0].entries if len(gone) == 1 else ())
            if entry.control not in own
        ]
        kept = [older for older in kept if older not in gone]
        kept.append(replace(region, entries=[*region.entries, *inherited]))
    in_order = sorted(kept, key=lambda region: region.place)
    unplaced = [entry for entry in entries if entry.place is None]
    return [*unplaced, *(entry for region in in_order for entry in region.entries)]
