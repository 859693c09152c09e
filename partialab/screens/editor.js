// Runs in every page of the private server, and acts only on partialab's screens. It does what a
// label config cannot: docs/label-studio.md lists the differences. It works through the editor's
// own store, `Htx`, and listens before the editor does (capture) and after it (bubble).
(() => {
  "use strict";
  document.documentElement.classList.add("partialab-scripted");

  const CLEARED = "%cleared";
  const STOP = Symbol();
  const find = (selector) => document.querySelector(selector);
  const screen = () => find(".partialab-screen");
  const isFocus = () => Boolean(find(".partialab-screen-focus"));
  const answer = () => window.Htx.annotationStore.selected;
  const isEditable = () => screen() && !answer().isReadOnly() && answer().type === "annotation";

  // The same names as in names.py.
  const nameOf = (control) => control.name.replace(/^partialab_[a-z]+_/, "");
  const facetOf = (control) =>
    nameOf(control)
      .replace("facet_", "")
      .replace(/_([0-9a-f]+)_/g, (_, code) => String.fromCodePoint(parseInt(code, 16)));
  const controls = (start) =>
    [...answer().names.values()].filter((c) => nameOf(c).startsWith(start));
  const facets = () => controls("facet_").filter((control) => control.type === "labels");
  const optionsOf = (control) => control.tiedChildren.filter((option) => option.alias !== CLEARED);
  const regions = () => answer().regions.filter((region) => !region.classification);
  const isWord = (region) => region.results.some((r) => nameOf(r.from_name) === "highlight");
  const spans = () => regions().filter((region) => !isWord(region));
  const overlap = (a, b) => a.startOffset < b.endOffset && b.startOffset < a.endOffset;

  const resultOf = (span, control) => span.results.find((result) => result.from_name === control);
  const labelOf = (span, facet) =>
    resultOf(span, facet)?.selectedLabels.find((label) => label.alias !== CLEARED);
  const chosenFor = (facet) =>
    controls("choice_").find((row) => nameOf(row) === `choice_${nameOf(facet)}`)?.selectedLabels[0];
  const noneChosen = () =>
    controls("choice_")
      .flatMap((row) => row.selectedLabels)
      .find((c) => c.alias === "%none");

  // The span at a focus question's word, or the word itself once a key has marked it.
  function focused() {
    const word = regions().find(isWord);
    const chosen = controls("choice_").some((row) => row.isSelected) && !noneChosen();
    if (word && chosen && !spans().length) return word;
    return word && spans().find((span) => overlap(span, word));
  }

  // The option that a span has in each facet, as `pull` will read it.
  function typesOf(span) {
    const overruled = isFocus() && span === focused();
    return facets().map((facet) => (overruled && chosenFor(facet)) || labelOf(span, facet));
  }

  const lacking = (span) => facets().filter((_, row) => !typesOf(span)[row]);

  function setLabel(span, facet, label) {
    facet.unselectAll();
    label.setSelected(true);
    span.setValue(facet);
  }

  // `drawn` is the span that was just drawn, `retyped` is that span if a key then changed one of
  // its types, `last` was selected last, and `warned` is the last warning.
  let state = {};
  function current() {
    if (state.id !== answer().id) state = { id: answer().id };
    return state;
  }

  // A span that was clicked takes one key and is let go, so that the next key is for the next
  // span. One that was just drawn keeps the keys until the next drag, so a wrong one can be fixed.
  function onLabel(label) {
    const selected = answer().selectedRegions;
    if (selected.includes(current().drawn)) {
      if (labelOf(state.drawn, label.parent)) state.retyped = state.drawn.text;
    } else if (selected.length) {
      state.last = selected[0];
      return () => selected.every((span) => !lacking(span).length) && answer().unselectAll();
    }
  }

  // A drag has ended, and the editor is about to make a span with the labels that are selected.
  function beforeSpan() {
    if (answer().hasSelection) answer().unselectAll();
    for (const facet of facets().filter((row) => optionsOf(row).length === 1)) {
      facet.unselectAll();
      optionsOf(facet)[0].setSelected(true);
    }
    // Without any label the editor would draw nothing.
    const [untyped] = controls("span");
    if (!untyped.isSelected) optionsOf(untyped)[0].setSelected(true);
    const older = spans();
    return () => afterSpan(older);
  }

  // The new span replaces those that it overlaps, by the rule of overlaps.py.
  function afterSpan(older) {
    const span = spans().find((each) => !older.includes(each));
    if (!span) return;
    const gone = older.filter((each) => overlap(each, span));
    const unchosen = facets().filter((facet) => !labelOf(span, facet));
    for (const facet of gone.length === 1 ? unchosen : []) {
      if (labelOf(gone[0], facet)) setLabel(span, facet, labelOf(gone[0], facet));
    }
    for (const each of gone) each.deleteRegion();
    // This tells `pull` that the span was not left selected by mistake.
    for (const result of span.results) result.setMetaValue("partialab", "scripted");
    noneChosen()?.toggleSelected();
    answer().unselectAll();
    if (unchosen.length && !isFocus()) answer().selectArea(span);
    if (current().retyped && lacking(span).length) {
      screen().dataset.warning = `Your last key retyped “${state.retyped}”, which was selected.`;
    }
    Object.assign(state, { drawn: span, retyped: null });
  }

  let pressed = null;
  function onMouseDown(event) {
    pressed = event;
    if (!event.target.matches(".htx-highlight") || event.ctrlKey || event.metaKey) return;
    // Otherwise a click on the span that was just drawn would let it go.
    if (answer().hasSelection) answer().unselectAll();
    current().drawn = null;
  }

  // The span on which the mouse was pressed and released, even if not quite steadily.
  function clickedSpan(event) {
    if (pressed?.detail !== 1) return;
    const moved = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
    return moved < 5 && spans().find((span) => span._spans?.includes(pressed.target));
  }

  function onMouseUp(event) {
    const [text, selection] = [find(".lsf-htx-richtext"), getSelection()];
    if (selection.isCollapsed || !controls("span").length || !text.contains(pressed?.target))
      return;
    if (answer().objects.some((tag) => tag.initializedDrag)) return; // a span is being resized
    if (clickedSpan(event)) return selection.removeAllRanges();
    // The editor ignores a drag that ends outside the text.
    const range = selection.getRangeAt(0);
    const walker = document.createTreeWalker(text, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    if (!text.contains(range.startContainer)) range.setStart(nodes[0], 0);
    if (!text.contains(range.endContainer)) range.setEnd(nodes.at(-1), nodes.at(-1).length);
    if (text.contains(event.target)) return beforeSpan();
    text.dispatchEvent(new MouseEvent("mouseup", event));
  }

  // A span is coloured by its first label, so the untyped one goes once it has a type.
  function dropUntyped() {
    for (const span of spans().filter((each) => facets().some((facet) => labelOf(each, facet)))) {
      const untyped = span.results.find((result) => nameOf(result.from_name) === "span");
      if (!untyped) continue;
      span.removeResult(untyped);
      span.updateAppearenceFromState();
    }
  }

  function problem() {
    const asked = isFocus() ? [focused()].filter((span) => span && !noneChosen()) : spans();
    const untyped = asked.filter((span) => lacking(span).length);
    if (untyped.length) {
      if (!isFocus()) answer().selectArea(untyped[0]);
      const what = (span) => (facets().length > 1 ? facetOf(lacking(span)[0]) : "type");
      return untyped.map((span) => `“${span.text}” has no ${what(span)}.`).join(" ");
    }
    if (isFocus()) {
      const word = regions().find(isWord);
      const stray = word && spans().find((span) => !overlap(span, word));
      return stray && `“${stray.text}” leaves out the underlined word.`;
    }
    const unused = facets()
      .flatMap((row) => row.selectedLabels)
      .find((l) => !l.initiallySelected);
    if (unused && !answer().hasSelection) {
      return `You chose ${unused._value}, but no span has taken it. Drag over one, or click it first.`;
    }
  }

  // Whether to submit. A warning is given once, since an annotator may not know a span's type.
  function mayLeave() {
    const warning = problem();
    if (!warning || current().warned === warning) return true;
    state.warned = warning;
    screen().dataset.warning = `${warning} To leave it as it is, submit again.`;
    return false;
  }

  // As the editor names keys: by their place, whatever the keyboard's language.
  function keyOf(event) {
    const held = ["ctrl", "alt", "shift", "meta"].filter((name) => event[`${name}Key`]);
    const isPlain = event.keyCode >= 48 && event.keyCode <= 90;
    const key = isPlain ? String.fromCharCode(event.keyCode).toLowerCase() : event.key;
    return [...held, key].join("+");
  }

  function selectNext(step) {
    const all = spans().sort((a, b) => a.startOffset - b.startOffset);
    const at = all.indexOf(answer().highlightedNode ?? current().last);
    answer().selectArea(all.at(at < 0 ? Math.min(step, 0) : (at + step) % all.length));
    current().drawn = null;
  }

  function onKey(event) {
    const key = keyOf(event);
    const dialogs = document.querySelectorAll("[role=dialog], .lsf-modal-ls_visible");
    if ([...dialogs].some((box) => box.getClientRects().length)) {
      return /^(shift\+)?\w$/.test(key) && STOP; // or it would answer behind the dialog
    }
    if (key === "Enter") {
      if (!event.repeat) find("button[name=submit]")?.click();
      return STOP;
    }
    if (key === "ctrl+Enter" || key === "meta+Enter") return !mayLeave() && STOP;
    if (key === "Delete") answer().deleteSelectedRegions();
    if (/^(shift\+)?Tab$/.test(key) && spans().length && !isFocus()) {
      selectNext(event.shiftKey ? -1 : 1);
      return STOP;
    }
    if (find(".partialab-screen-sentence")) {
      const ticked = controls("facet_").flatMap((row) => row.selectedLabels);
      for (const choice of key === "0" ? ticked : []) choice.toggleSelected();
      return ticked.some((choice) => choice.hotkey === key) && STOP;
    }
    const label = facets()
      .flatMap(optionsOf)
      .find((each) => each.hotkey === key);
    return label && onLabel(label);
  }

  function onClick(event) {
    const { target } = event;
    if (target.closest("button[name=submit]")) return !mayLeave() && STOP;
    // The editor can ignore the first click after a drag.
    const span = clickedSpan(event);
    if (span) return () => answer().selectArea(span);
    const text = target.closest(".lsf-label")?.querySelector(".lsf-label__text").textContent;
    const row = [...document.querySelectorAll(".lsf-labels")].indexOf(
      target.closest(".lsf-labels"),
    );
    const label = facets()[row] && optionsOf(facets()[row]).find((each) => each._value === text);
    return label && onLabel(label);
  }

  // A handler runs before the editor's. It returns STOP to keep the event from the editor, or a
  // function to run afterwards. All that an event changes is then one step to undo.
  let finish = null;
  function before(event) {
    finish?.();
    if (!isEditable() || event.target.matches?.("input[type=text], textarea")) return;
    if (event.type !== "click") delete screen().dataset.warning;
    const after = handlers[event.type](event);
    if (after === STOP) {
      event.preventDefault();
      return event.stopImmediatePropagation();
    }
    if (event.ctrlKey || event.metaKey) return; // undo and redo need the history as it is
    const { history } = answer();
    history.freeze("partialab");
    finish = () => {
      finish = null;
      if (isEditable()) {
        if (after) after();
        dropUntyped();
        refresh();
      }
      history.unfreeze("partialab");
    };
    setTimeout(() => finish?.()); // the editor stops a key that it has handled
  }

  const handlers = { keydown: onKey, mousedown: onMouseDown, mouseup: onMouseUp, click: onClick };
  for (const type of Object.keys(handlers)) {
    addEventListener(type, before, true);
    addEventListener(type, () => finish?.());
  }

  async function showCount(line) {
    line.dataset.left = "";
    const project = location.pathname.match(/projects\/(\d+)/)[1];
    const reply = await fetch(`/api/projects/${project}/?include=queue_total,queue_done`);
    const counts = await reply.json();
    const left = counts.queue_total - counts.queue_done;
    if (left >= 0) line.dataset.left = `${left} left`;
  }

  // Show every facet of each span, and how many questions are open now.
  function refresh() {
    if (!screen()) return;
    for (const region of regions()) {
      const end = region._spans?.at(-1);
      const isSpan = !isWord(region) || region === focused();
      const names = isSpan
        ? typesOf(region)
            .map((type) => type?._value ?? "?")
            .join(" · ")
        : "";
      if (end && names) end.dataset.types = names;
      else if (end) delete end.dataset.types;
    }
    const line = find(".partialab-left:not([data-left])");
    if (line) showCount(line);
  }

  const changes = { subtree: true, childList: true, attributeFilter: ["data-label"] };
  new MutationObserver(refresh).observe(document.documentElement, changes);
})();
