// What has been typed into a dialog, and not saved. Closing the dialog keeps it; saving or Cancel ends it.

import { html } from "./dom.js";

// A pop-up's draft outlasts the page. A sheet's may hold a secret, so it stays in memory.
const inMemory = new Map();
const MEMORY = { getItem: (key) => inMemory.get(key), setItem: (key, text) => inMemory.set(key, text), removeItem: (key) => inMemory.delete(key) };

function placeOf(form) {
  const dialog = form?.closest("dialog");
  if (!dialog) return [];
  if (dialog.id !== "popup") return [MEMORY, `${dialog.id} ${dialog.ariaLabel}`];
  return [storage(), `${document.querySelector(".who")?.textContent} ${form.getAttribute("action")} ${form.elements.urn?.value}`];
}

// A browser can be set to refuse it.
function storage() {
  try { return sessionStorage; } catch { return MEMORY; }
}

const isBox = (field) => field.type === "checkbox";
const fieldsOf = (form) => [...form.querySelectorAll("textarea, select, input:not([type=hidden], [type=file], [type=radio])")];

function isChanged(field) {
  if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((one) => one.defaultSelected));
  return isBox(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

export function hasDraft(form) {
  const [store, key] = placeOf(form);
  return Boolean(store?.getItem(key));
}

export function keepDraft(form, fields = fieldsOf(form).filter(isChanged)) {
  const [store, key] = placeOf(form);
  if (!fields.length) return store?.removeItem(key);
  // `seen` says which text the edit began from, so that a later one by somebody else is still noticed.
  const kept = [...fields, ...form.querySelectorAll("[name=seen]")];
  store?.setItem(key, JSON.stringify(kept.map((field) => [field.name, field.value, field.checked])));
}

export function dropDraft(form) {
  const [store, key] = placeOf(form);
  store?.removeItem(key);
}

export const dropAllDrafts = () => storage().clear?.();

export function restoreDraft(form) {
  if (!hasDraft(form)) return;
  const [store, key] = placeOf(form);
  for (const [name, value, checked] of JSON.parse(store.getItem(key))) {
    for (const field of form.querySelectorAll(`[name="${CSS.escape(name)}"]`)) {
      if (!isBox(field)) field.value = value;
      else if (field.value === value) field.checked = checked;
    }
  }
  if (form.closest("#popup")) form.querySelector(".buttons").before(html("small", {}, "This is what you typed earlier. Cancel throws it away."));
}
