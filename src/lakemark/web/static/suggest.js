// Suggestions under the search box.

import { html, icon } from "./dom.js";

export function suggest(input, list) {
  let found = [], chosen = -1, timer, asked = 0;

  function show(items) {
    [found, chosen] = [items, -1];
    list.replaceChildren(...items.map((item, n) => html(
      "li",
      { id: `suggestion-${n}`, role: "option", mousedown: () => location.assign(item.link) },
      icon(item.icon), html("strong", { class: "cut" }, item.name), html("span", { class: "quiet small cut" }, item.place),
      ...(item.environment ? [html("span", { class: "badge" }, item.environment)] : []),
    )));
    list.hidden = !items.length;
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.removeAttribute("aria-activedescendant");
  }

  async function ask() {
    const [turn, q] = [++asked, input.value.trim()];
    const response = q && await fetch(`/ui/suggest?${new URLSearchParams({ q })}`).catch(() => null);
    const items = response?.ok ? await response.json() : [];
    // A slow answer to an earlier keystroke must not replace a newer one.
    if (turn === asked && document.activeElement === input) show(items);
  }

  function move(step) {
    chosen = (chosen + 1 + step + found.length + 1) % (found.length + 1) - 1;
    [...list.children].forEach((item, n) => item.setAttribute("aria-selected", String(n === chosen)));
    input.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(ask, 90);
  });
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") move(event.key === "ArrowDown" ? 1 : -1);
    else if (event.key === "Enter" && chosen >= 0) location.assign(found[chosen].link);
    else if (event.key === "Escape" && found.length) show([]);
    else return;
    event.preventDefault();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.closest("input, textarea, select, dialog")) {
      event.preventDefault();
      input.focus();
      input.select();
    }
  });
}
