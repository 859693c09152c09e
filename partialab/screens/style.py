"""The CSS of every screen.

The editor escapes ``>`` and ``&`` in a style sheet, so no selector here uses them. The private
server's script (editor.js) adds the class ``partialab-scripted`` to the page.
"""

import re
from collections.abc import Iterable

from partialab.screens.names import HIGHLIGHT, SPAN

YELLOW = "#ffe14d"
"""The colour of the highlight, which no type may have."""

# The editor turns each region's id into a CSS class.
_IS_WORD = f"[class*=htx-highlight-{HIGHLIGHT}-]"
_WORD = f".partialab-sentence .htx-highlight{_IS_WORD}"
_SPAN = f".partialab-sentence .htx-highlight:not({_IS_WORD})"
_PLAIN = "html:not(.partialab-scripted)"
_NONE = ".partialab-screen:has(.partialab-none input:checked)"

STYLE = f"""
/* The editor's counter is only the length of the history. */
.lsf-current-task__task-count {{ display: none; }}
.partialab-top {{ display: flex; gap: 10px; align-items: baseline; }}
.partialab-kind * {{ padding: 0 8px; border-radius: 4px; font-size: 13px;
  color: #fff !important; background: #495057; }}
.partialab-kind-focus * {{ background: #d9480f; }}
.partialab-kind-type * {{ background: #7048e8; }}
.partialab-kind-sentence * {{ background: #0b7285; }}
.partialab-kind-segmentation * {{ background: #1864ab; }}
.partialab-kind-term * {{ background: #a61e4d; }}
.partialab-top .partialab-left {{ margin-left: auto; white-space: nowrap; }}
.partialab-left[data-left] * {{ display: none; }}
.partialab-left::after {{ content: attr(data-left); opacity: 0.55; }}
/* A short hint takes two lines too, so that the sentence moves little between screens. */
.partialab-hint * {{ margin: 0 !important; min-height: 40px; font-size: 14px; line-height: 20px;
  font-weight: 400; }}
.partialab-scripted :is(.partialab-plain, .partialab-suggested), {_PLAIN} .partialab-quick {{
  display: none; }}
.partialab-screen[data-warning]::after {{ content: attr(data-warning); display: block;
  padding: 8px; border-radius: 4px; color: #000; background: #ffc9c9; }}

.partialab-sentence {{ margin: 12px 0; }}
.partialab-sentence .lsf-htx-richtext {{ font-size: 20px; line-height: 2;
  /* A drag that ends a little outside the text still counts. */
  position: relative; padding: 12px 14px; margin: -12px -14px; }}
.partialab-sentence p {{ margin: 0 8px; font: inherit; white-space: pre-wrap; }}
.lsf-richtext__line, .partialab-aside * {{ display: block; unicode-bidi: plaintext; }}
.lsf-richtext__line + br {{ display: none; }}
.partialab-aside * {{ margin: 0 8px !important; font-size: 16px; font-weight: 400;
  opacity: 0.55; white-space: pre-wrap; user-select: none; }}
.partialab-about * {{ font-size: 13px; margin-bottom: 4px !important; }}
:is(.partialab-note, .partialab-suggested, .partialab-word) * {{ font-size: 14px; opacity: 1; }}
.partialab-note * {{ margin-top: 12px !important; }}

.partialab-sentence mark {{ background: {YELLOW}; color: #000; font-weight: 700; padding: 3px;
  margin: 0 2px; border-radius: 4px; box-shadow: 0 0 0 2px #000; }}
.partialab-screen-term .partialab-sentence p + p {{ border-top: 1px solid #8884; }}
/* A line below the word leaves a span in view. No key works while a locked region is selected,
   so clicks pass through it. */
{_WORD} {{ background: none !important; font-weight: 700; padding-bottom: 3px;
  border-bottom: 4px solid #f76707; pointer-events: none; }}
{_WORD}:not([data-types])::after {{ display: none; }}
{_WORD} .htx-highlight {{ pointer-events: auto; }}

/* With no label selected, a drag would leave a browser selection that looks like a span, and the
   next drag would only move that selection. */
{_PLAIN} .partialab-screen:not(:has(.lsf-label_selected)) .lsf-htx-richtext {{
  user-select: none; -webkit-user-select: none; cursor: not-allowed; }}
.partialab-sentence:not(:active) ::selection {{ background: transparent; }}
.lsf-label_selected {{ pointer-events: none; }}

.partialab-sentence .htx-highlight::after {{ font-size: 12px !important; unicode-bidi: isolate; }}
.partialab-sentence .htx-highlight[data-types]::after {{ content: attr(data-types) !important; }}
.partialab-screen-focus {_SPAN} {{ background: #339af055 !important; }}
{_PLAIN} .partialab-screen:has(.partialab-row-0 input:checked) {_SPAN}::after {{
  text-decoration: line-through; }}
{_NONE} {_SPAN} {{ background: none !important; }}
{_NONE} {_SPAN}::after {{ display: none; }}
{_NONE} [class^=partialab-row-]:not(.partialab-row-0) {{ visibility: hidden; }}
/* An answer that is begun with "+" has no prediction, and so no underline. */
.partialab-screen:has({_IS_WORD}) .partialab-word {{ display: none; }}
.partialab-none {{ display: contents; }}
/* The list of regions does not know that the radio buttons overrule it. */
html:has(.partialab-screen-focus) .lsf-outliner {{ display: none; }}
"""


def style_sheet(names: Iterable[str]) -> str:
    """:data:`STYLE`, and rules that drop the number which the editor puts before a span's type."""
    # The editor writes "NUMBER:TYPE". Of two names with the same ending, the longer rule is later.
    rules = (
        f".partialab-sentence .htx-highlight[data-label$='\\3a {name}']::after "
        f"{{ content: '{name}'; }}\n"
        for name in map(_escaped, sorted({*names, SPAN}, key=lambda name: (len(name), name)))
    )
    return STYLE + "".join(rules)


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda match: f"\\{ord(match[0]):x} ", text)
