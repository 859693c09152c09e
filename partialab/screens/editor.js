// Runs in every page of the private server, and acts only on partialab's screens. It does what a
// label config cannot: docs/label-studio.md lists the differences. It works through the editor's
// own store, `Htx`, and listens before the editor does (capture) and after it (bubble).
(() => {
  "use strict";
  document.documentElement.classList.add("partialab-scripted");

  const CLEARED = "%cleared";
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
  const controls = (start) => [...answer().names.values()].filter((c) => nameOf(c).startsWith(start));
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
    controls("choice_").flatMap((row) => row.selectedLabels).find((c) => c.alias === "%none");

  // The span at a focus question's word, or the word itself once a key has marked it.
  function focused() {
    const word = regions().find(isWord);
    const chosen = controls("choice_").some((row) => row.isSelected) && !noneChosen();
    return word && (spans().find((span) => overlap(span, word)) ?? (chosen ? word : null));
  }

  // The option that a span has in each facet, as `pull` will read it.
  function typesOf(span) {
    const overruled = isFocus() && span === focused();
    return facets().map((facet) => (overruled && chosenFor(facet)) || labelOf(span, facet));
  }

  function setLabel(span, facet, label) {
    facet.unselectAll();
    label?.setSelected(true);
    if (label || resultOf(span, facet)) span.setValue(facet);
  }

  // What the annotator has done in this answer. `keys` were pressed since `span` was selected.
  let state = {};
  function current() {
    if (state.id !== answer().id) state = { id: answer().id, keys: [] };
    const span = answer().highlightedNode;
    if (state.span !== span) Object.assign(state, { span, keys: [] });
    return state;
  }

  function noteLabel(label) {
    const { span, keys } = current();
    if (span) keys.push({ label, before: labelOf(span, label.parent) });
  }

  // A drag has ended, and the editor is about to make a span with the labels that are selected.
  function beforeSpan() {
    const { span, keys } = current();
    const rows = facets();
    if (span) {
      // In "click, 2, 3, drag" the 3 was meant for the new span, so the old one goes back to 2.
      const last = keys.slice(-rows.length);
      const isWhole = new Set(last.map((key) => key.label.parent)).size === rows.length;
      const moved = isWhole && keys.length > rows.length && !isFocus() ? last : [];
      for (const { label, before } of moved) setLabel(span, label.parent, before);
      answer().unselectAll();
      for (const { label } of moved) label.setSelected(true);
    }
    for (const facet of rows.filter((row) => optionsOf(row).length === 1)) {
      facet.unselectAll();
      optionsOf(facet)[0].setSelected(true);
    }
    // Without any label the editor would draw nothing.
    const [untyped] = controls("span").filter((control) => control.type === "labels");
    if (untyped && !untyped.isSelected) optionsOf(untyped)[0].setSelected(true);
    state.before = spans();
  }

  // The new span replaces those that it overlaps, by the rule of overlaps.py.
  function afterSpan(older) {
    const span = spans().find((each) => !older.includes(each));
    if (!span) return;
    const gone = older.filter((each) => overlap(each, span));
    const lacking = facets().filter((facet) => !labelOf(span, facet));
    for (const facet of gone.length === 1 ? lacking : []) setLabel(span, facet, labelOf(gone[0], facet));
    for (const each of gone) each.deleteRegion();
    // This tells `pull` that no key can have gone to the wrong span.
    for (const result of span.results) result.setMetaValue("partialab", "scripted");
    noneChosen()?.toggleSelected();
    answer().unselectAll();
    if (lacking.length && !isFocus()) answer().selectArea(span);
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
    const word = regions().find(isWord);
    for (const span of asked) {
      const row = facets()[typesOf(span).findIndex((type) => !type)];
      if (!row) continue;
      if (!isFocus()) answer().selectArea(span);
      return `“${span.text}” has no ${facets().length > 1 ? facetOf(row) : "type"}.`;
    }
    if (word) {
      const stray = spans().find((span) => !overlap(span, word));
      return stray && `“${stray.text}” leaves out the underlined word.`;
    }
    const unused = facets().flatMap((row) => row.selectedLabels).find((l) => !l.initiallySelected);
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
    return [...held, isPlain ? String.fromCharCode(event.keyCode).toLowerCase() : event.key].join("+");
  }

  function selectNext(step) {
    const all = spans().sort((a, b) => a.startOffset - b.startOffset);
    const at = all.indexOf(answer().highlightedNode);
    answer().selectArea(all.at(at < 0 ? Math.min(step, 0) : (at + step) % all.length));
  }

  // Returns true if the editor is not to see the key.
  function onKey(event) {
    const key = keyOf(event);
    const isFree = event.target === document.body && !find(".ant-modal-confirm, [role=dialog]:not(.ant-modal)");
    if (key === "Enter" && isFree) {
      if (!event.repeat) find("button[name=submit]")?.click();
      return true;
    }
    if (key === "ctrl+Enter" || key === "meta+Enter") return !mayLeave();
    if (key.endsWith("Tab") && isFree && spans().length && !isFocus()) {
      selectNext(event.shiftKey ? -1 : 1);
      return true;
    }
    if (find(".partialab-screen-sentence")) {
      const ticked = controls("facet_").flatMap((row) => row.selectedLabels);
      for (const choice of key === "0" ? ticked : []) choice.toggleSelected();
      return ticked.some((choice) => choice.hotkey === key);
    }
    const label = facets().flatMap(optionsOf).find((each) => each.hotkey === key);
    if (label) noteLabel(label);
  }

  // Everything that one key or drag does is one step to undo.
  function asOneStep(type, before, after) {
    let history = null;
    function finish() {
      if (!history) return;
      if (isEditable()) {
        delete screen().dataset.warning;
        after?.();
        dropUntyped();
        refresh();
      }
      history.unfreeze("partialab");
      history = null;
    }
    addEventListener(type, (event) => {
      if (!isEditable() || event.target.matches?.("input[type=text], textarea")) return;
      if (before(event)) {
        event.preventDefault();
        return event.stopImmediatePropagation();
      }
      if (type === "keydown" && (event.ctrlKey || event.metaKey)) return;
      (history = answer().history).freeze("partialab");
      setTimeout(finish); // the editor stops a key that it has handled
    }, true);
    addEventListener(type, finish);
  }

  asOneStep("keydown", onKey);
  asOneStep("mouseup", (event) => {
    const isDrag = event.target.closest(".lsf-htx-richtext") && !getSelection().isCollapsed;
    const isResize = answer().objects.some((text) => text.initializedDrag);
    if (isDrag && !isResize && controls("span").length) beforeSpan();
  }, () => {
    if (state.before) afterSpan(state.before);
    state.before = null;
  });
  asOneStep("click", (event) => {
    if (event.target.closest("button[name=submit], button[aria-label=submit]")) return !mayLeave();
    const text = event.target.closest(".lsf-label")?.querySelector(".lsf-label__text").textContent;
    const row = [...document.querySelectorAll(".lsf-labels")].indexOf(event.target.closest(".lsf-labels"));
    const label = facets()[row] && optionsOf(facets()[row]).find((each) => each._value === text);
    if (label) noteLabel(label);
  });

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
      const names = isSpan ? typesOf(region).map((type) => type?._value ?? "?").join(" · ") : "";
      if (end && names) end.dataset.types = names;
      else if (end) delete end.dataset.types;
    }
    const line = find(".partialab-left:not([data-left])");
    if (line) showCount(line);
  }

  const changes = { subtree: true, childList: true, attributeFilter: ["data-label"] };
  new MutationObserver(refresh).observe(document.documentElement, changes);
})();
