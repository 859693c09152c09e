const field = (name) => document.getElementById(name);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function update() {
  const [kind, type, words] = ["kind", "type", "words"].map((name) => field(name).value);
  let shown = 0;
  for (const group of all(".group")) {
    const fits =
      (!kind || group.dataset.kind === kind) &&
      (!type || JSON.parse(group.dataset.types).includes(type));
    const rows = all(".mistake", group);
    for (const row of rows) {
      row.hidden = !fits || !row.dataset.text.toLowerCase().includes(words.toLowerCase());
      shown += !row.hidden;
    }
    group.hidden = rows.every((row) => row.hidden);
  }
  field("shown").textContent = shown.toLocaleString("en");
  const ticked = all(".mistake input:checked").map((box) => box.value);
  field("send").hidden = !ticked.length;
  field("numbers").textContent = ticked.join(",");
}

document.addEventListener("input", update);
addEventListener("pageshow", update);
