// What every page does: forms that answer in place, pop-ups, dialogs, times and the theme.

import { fetchPage, html, toast } from "./dom.js";
import { dropAllDrafts, dropDraft, hasDraft, keepDraft, restoreDraft } from "./drafts.js";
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
  keepInView();
}

function keepInView() {
  if (popup?.open) popup.style.top = `${Math.max(8, Math.min(popup.offsetTop, innerHeight - popup.offsetHeight - 8))}px`;
}

// The answer is the form again, with what was typed and with what stands in its way.
function showConflict(form, answer) {
  form.replaceWith(answer);
  keepDraft(answer, [...answer.querySelectorAll("textarea, input:not([type=hidden], [type=radio])")]);
  answer.querySelector("[type=radio], [autofocus]")?.focus();
  keepInView();
}

function showQuestion(form, question) {
  form.querySelectorAll("[data-question], :scope > .message").forEach((old) => old.remove());
  form.insertBefore(question, form.querySelector(".buttons"));
  question.querySelector("input")?.focus();
  keepInView();
}

// Under a field with a list, what the list says of the name that has been typed.
function showNote(field) {
  const note = field?.list && field.parentElement.querySelector("[data-note]");
  if (note) note.textContent = [...field.list.options].filter((one) => one.value === field.value.trim()).map((one) => one.text).join("; ");
}

function openSheet(sheet) {
  restoreDraft(sheet?.querySelector("form"));
  sheet?.showModal();
}

function close(button) {
  const dialog = button.closest("dialog");
  if (dialog === popup) dropDraft(button.form);
  if (dialog) dialog.close();
  else history.back();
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
    if (response.ok && !page.querySelector("[data-notice]")) dropDraft(form);
    if (url === "/ui/logout") dropAllDrafts();
    if (isElsewhere || (response.redirected && "reload" in form.dataset)) location.assign(response.url);
    else if (page.querySelector("[data-conflict]")) showConflict(form, page.querySelector("[data-content]"));
    else if (page.querySelector("[data-question]")) showQuestion(form, page.querySelector("[data-question]"));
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
  restoreDraft(popup.querySelector(":scope > form"));
  showNote(popup.querySelector("[list]"));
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
  else if (open) openSheet(document.getElementById(open));
  // Browsers give the clipboard only to HTTPS and loopback pages.
  else if (copy) navigator.clipboard ? navigator.clipboard.writeText(copy).then(() => toast("Copied")) : prompt("Copy this", copy);
  else if (target.id === "theme") switchTheme();
  else close(target);
});

addEventListener("change", ({ target }) => {
  if (!target.dataset.tickAll) return;
  for (const box of target.form.elements) if (box.name === target.dataset.tickAll && !box.disabled) box.checked = target.checked;
});

addEventListener("input", ({ target }) => {
  if (!target.form) return;
  keepDraft(target.form);
  showNote(target);
  // The question was about the name as it was.
  if (target.list || target.name === "name") target.form.querySelector("[data-question]")?.remove();
});

// A click beside a pop-up closes it, unless something has been typed.
popup?.addEventListener("mousedown", (event) => {
  if (event.target === popup && !hasDraft(popup.querySelector("form"))) popup.close();
});

// Escape. The event does not bubble.
addEventListener("cancel", ({ target }) => {
  if (target.matches("dialog") && hasDraft(target.querySelector("form"))) toast("Not saved. Open the form again to go on with what you typed.");
}, true);

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  // Browsers empty a search box on Escape.
  if (event.key === "Escape" && event.target.type === "search") event.preventDefault();
});

if (popup) suggest(document.querySelector("#search"), document.querySelector("#suggestions"));
if (matchMedia("(max-width: 760px)").matches) document.querySelector(".filters")?.removeAttribute("open");
openSheet(document.querySelector(`dialog.sheet[id="${CSS.escape(location.hash.replace("#open-", ""))}"]`));
prepare();
