// What every page does: forms that answer in place, pop-ups, dialogs, times and the theme.

import { fetchPage, html, toast } from "./dom.js";
import { suggest } from "./suggest.js";

const popup = document.querySelector("#popup");
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
let opener;

function localTime(element) {
  const time = new Date(element.dateTime), seconds = (time - Date.now()) / 1000;
  element.title = time.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  const isOld = Math.abs(seconds) > 7 * 86400;
  if (isOld && element.closest("[data-days]")) element.textContent = time.toLocaleDateString([], { dateStyle: "medium" });
  else if (isOld || element.closest(".past")) element.textContent = element.title;
  else element.textContent = unit ? new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / size), unit) : "just now";
}

function prepare() {
  document.querySelectorAll("time").forEach(localTime);
  const watched = document.querySelector("[data-refresh]");
  if (watched) setTimeout(() => refresh(watched.dataset.refresh), 100);
}

async function refresh(url) {
  const answer = await fetchPage(url).catch(() => null);
  if (answer?.response.ok) replaceMain(answer.page);
  else if (answer && answer.response.status < 429) toast(answer.message);
  else setTimeout(() => refresh(url), 3000);
}

function replaceMain(page) {
  document.querySelector(".bell")?.replaceWith(page.querySelector(".bell") ?? "");
  const label = popup?.open && opener?.getAttribute("aria-label");
  popup?.close();
  document.querySelector("main").replaceChildren(...page.querySelector("main").childNodes);
  document.title = page.title;
  const again = label && document.querySelector(`main [aria-label="${CSS.escape(label)}"]`);
  (again || document.querySelector("main")).focus({ preventScroll: true });
  prepare();
}

function say(form, tone, text) {
  if (form.matches(".inline") && !form.closest("dialog")) return toast(text);
  const holder = form.matches(".inline") ? form.closest("[data-content]") : form;
  holder.querySelector(".message")?.remove();
  holder.insertBefore(html("p", { class: `message ${tone}`, role: "alert" }, text), holder.querySelector(".buttons"));
}

// The answer has the other person's text, and a form that can replace it. The text that was typed counts as unsaved.
function showConflict(form, answer) {
  const typed = form.querySelector("textarea"), again = answer.querySelector("textarea");
  form.replaceWith(answer);
  again.defaultValue = "";
  again.value = typed.value;
  again.focus();
  if (popup?.open) popup.style.top = `${Math.max(8, Math.min(popup.offsetTop, innerHeight - popup.offsetHeight - 8))}px`;
}

async function post(form, button) {
  const question = button?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return;
  const fields = new FormData(form, button);
  if (popup?.contains(form) && !fields.has("next")) fields.set("next", location.pathname + location.search);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  form.ariaBusy = "true";
  try {
    const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
    const { response, page, message } = await fetchPage(url, { method: "POST", body });
    const isElsewhere = response.redirected && response.url !== location.href.split("#")[0];
    if (isElsewhere || (response.redirected && "reload" in form.dataset)) location.assign(response.url);
    else if (page.querySelector("[data-conflict]")) showConflict(form, page.querySelector("[data-content]"));
    else if (!response.ok) say(form, "bad", message);
    else if (page.querySelector("[data-notice]")) say(form, "good", message);
    else replaceMain(page);
  } catch {
    say(form, "bad", "The server cannot be reached.");
  } finally {
    form.ariaBusy = null;
  }
}

async function openPopup(link) {
  const { response, page, message } = await fetchPage(link.href);
  if (!response.ok) return toast(message);
  opener = link;
  popup.replaceChildren(page.querySelector("[data-content]"));
  popup.showModal();
  const at = link.getBoundingClientRect(), { width, height } = popup.getBoundingClientRect();
  const fitsBelow = at.bottom + height + 14 < innerHeight;
  popup.style.left = `${Math.max(8, Math.min(at.left - 16, document.documentElement.clientWidth - width - 8))}px`;
  popup.style.top = `${Math.max(8, fitsBelow ? at.bottom + 6 : at.top - height - 6)}px`;
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  document.cookie = `lakemark_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

addEventListener("submit", (event) => {
  const form = event.target, moment = form.querySelector("[data-moment]");
  if (moment) event.submitter.value = new Date(moment.value).toISOString();
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  post(form, event.submitter);
});

addEventListener("click", (event) => {
  const target = event.target.closest("[data-popup], [data-open], [data-close], [data-copy], #theme");
  if (!target || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const { open, copy } = target.dataset;
  if ("popup" in target.dataset) openPopup(target).catch(() => toast("The server cannot be reached."));
  else if (open) document.getElementById(open).showModal();
  // Browsers give the clipboard only to HTTPS and loopback pages.
  else if (copy) navigator.clipboard ? navigator.clipboard.writeText(copy).then(() => toast("Copied")) : prompt("Copy this", copy);
  else if (target.id === "theme") switchTheme();
  else target.closest("dialog") ? target.closest("dialog").close() : history.back();
});

addEventListener("change", ({ target }) => {
  if (!target.dataset.tickAll) return;
  for (const box of target.form.elements) if (box.name === target.dataset.tickAll && !box.disabled) box.checked = target.checked;
});

// A click beside a pop-up closes it, unless that would lose what has been typed.
popup?.addEventListener("mousedown", (event) => {
  const typed = popup.querySelector("textarea");
  if (event.target === popup && typed?.value === typed?.defaultValue) popup.close();
});

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

if (popup) suggest(document.querySelector("#search"), document.querySelector("#suggestions"));
if (matchMedia("(max-width: 760px)").matches) document.querySelector(".filters")?.removeAttribute("open");
document.querySelector(`dialog.sheet[id="${CSS.escape(location.hash.replace("#open-", ""))}"]`)?.showModal();
prepare();
