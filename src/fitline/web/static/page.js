// The server renders everything. This script remembers what is typed, and swaps in what that changes.

const byId = (id) => document.getElementById(id);
const { address, step, news, offline } = document.body.dataset;
const POLL = 400, RETRY = 2000, REST = 200; // milliseconds
const pause = (time) => new Promise((resume) => setTimeout(resume, time));

// All that this tab has typed in a work has one home: its session storage, as "step.field=text".
// It is written at each keystroke, and goes into every address that the tab asks for.
const queryOf = (url) => new URL(url, location).searchParams;
const isTyped = ([name]) => name.includes(".");
const work = queryOf(address).get("work");

function withTyped(url) {
  const target = new URL(url, location);
  const typed = sessionStorage.getItem(target.searchParams.get("work"));
  if (typed === null) return url;
  target.search = new URLSearchParams([...[...target.searchParams].filter((pair) => !isTyped(pair)), ...new URLSearchParams(typed)]);
  return target.pathname + target.search + target.hash;
}

let resting;

function remember(field) {
  const typed = new URLSearchParams(sessionStorage.getItem(work));
  const text = field.type === "checkbox" && !field.checked ? "off" : field.value.trim();
  if (text) typed.set(`${step}.${field.name}`, text);
  else typed.delete(`${step}.${field.name}`);
  sessionStorage.setItem(work, typed);
  clearTimeout(resting); // browsers limit how often the address may change
  resting = setTimeout(showAddress, REST);
}

const showAddress = () => history.replaceState(null, "", withTyped(address) + location.hash);

// A link, a form or a pasted address says what is typed. Reload, Back and the bare "/" may be behind.
function isUpToDate() {
  const shown = `${new URLSearchParams([...queryOf(address)].filter(isTyped))}`;
  const [{ type, redirectCount }] = performance.getEntriesByType("navigation");
  const named = queryOf(location).has("work") && (document.referrer || !redirectCount);
  if ((type === "navigate" && named) || sessionStorage.getItem(work) === null) sessionStorage.setItem(work, shown);
  return sessionStorage.getItem(work) === shown;
}

// While the server gives no answer, the figures on show belong to other input, and are hidden.
function showTrouble(message) {
  byId("trouble").hidden = !message;
  byId("trouble").firstChild.textContent = message;
  document.body.classList.toggle("stale", Boolean(message));
}

// Tries until the server is reached. Gives null if that refuses.
async function fetchPage(url) {
  for (;;) {
    try {
      const answer = await fetch(withTyped(url), { headers: { "x-live": "1" } });
      showTrouble(answer.ok ? "" : (await answer.json()).error);
      return answer.ok ? new DOMParser().parseFromString(await answer.text(), "text/html") : null;
    } catch {
      showTrouble(offline);
      await pause(RETRY);
    }
  }
}

// Changes only what differs, so that a field in use and a button half pressed stay as they are.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const same = ["nodeName", "id", "name"].every((key) => old[key] === fresh[key]);
  // A picture goes at once, or it would be on show until the new one is drawn.
  if (!same || !old.attributes || old.matches("picture")) return old.replaceWith(fresh.cloneNode(true));
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else if (name !== "open") old.removeAttribute(name);
  }
  if (old.matches("datalist")) return; // only a whole page has all its levels
  const children = [...old.childNodes];
  fresh.childNodes.forEach((child, at) => (children[at] ? patch(children[at], child) : old.append(child.cloneNode(true))));
  children.slice(fresh.childNodes.length).forEach((child) => child.remove());
  if (old.matches("select")) old.value = fresh.value;
  if (old.matches("[type=checkbox]")) old.checked = fresh.checked;
}

function swapParts(page) {
  const focused = document.activeElement.id;
  for (const fresh of page.querySelectorAll("[data-part]")) {
    const old = byId(fresh.id);
    if (!old || old.isEqualNode(fresh)) continue;
    patch(old, fresh);
    old.dispatchEvent(new Event("swapped"));
  }
  for (const fresh of page.querySelectorAll(".box input")) byId(fresh.id)?.setAttribute("placeholder", fresh.placeholder);
  for (const { id, min, max, step, defaultValue: value, dataset: { for: box } } of page.querySelectorAll("[data-for]")) {
    const answersItsBox = value && byId(box)?.value.trim() === page.getElementById(box).value;
    if (answersItsBox) Object.assign(byId(id), { min, max, step, value });
  }
  if (focused && document.activeElement.id !== focused) byId(focused)?.focus({ preventScroll: true });
}

const firstProblem = () => document.querySelector("main > :not(.notices) .problem:not(:empty), main > .problem:not(:empty)");

function reveal(problem) {
  problem?.closest("details")?.setAttribute("open", "");
  problem?.scrollIntoView({ block: "center" });
}

// Scrolling would take the box away from under the typist, so the message is repeated at the top.
function repeatUnseenProblem() {
  const problem = firstProblem();
  const { top, bottom } = problem?.getBoundingClientRect() ?? {};
  byId("unseen").hidden = !problem || (problem.checkVisibility() && top > 0 && bottom < visualViewport.height);
  byId("unseen").textContent = problem?.textContent ?? "";
}

function isEdited(field) {
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
  if (["checkbox", "radio"].includes(field.type)) return field.checked !== field.defaultChecked;
  return field.value !== field.defaultValue;
}

let outdated = false;

// One request at a time. An answer is dropped if more was typed meanwhile, unless a slider moves.
async function ask() {
  outdated = true;
  if (document.body.classList.contains("asking")) return;
  document.body.classList.add("asking");
  while (outdated) {
    outdated = false;
    const page = await fetchPage(address);
    if (page && (!outdated || document.activeElement.dataset.for)) swapParts(page);
  }
  document.body.classList.remove("asking");
  repeatUnseenProblem();
}

const isRemembered = (field) => field.name && field.form && field.type !== "file";
const isLive = (field) => field.form?.hasAttribute("data-live");

function write(field, value) {
  Object.assign(field, { value }).dispatchEvent(new Event("input", { bubbles: true }));
}

function followTyping() {
  addEventListener("input", ({ target }) => {
    if (target.dataset.for) write(byId(target.dataset.for), target.value);
    if (!isRemembered(target)) return;
    remember(target);
    // A slow box makes the server read the file again, so it is asked about only when it is done.
    if (isLive(target) && !("slow" in target.dataset)) ask();
    // A form that is too slow to be live hides the figures that its old values gave.
    target.closest("[data-outdates]")?.classList.add("stale");
  });
  addEventListener("change", ({ target }) => isLive(target) && "slow" in target.dataset && ask());
  addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !isLive(event.target) || !event.target.matches("input")) return;
    event.preventDefault(); // it would press the form's first button
    ask();
  });
  // On a slow link, a form can be used before this script arrives.
  const edited = [...document.querySelectorAll("input, select")].filter(isRemembered).filter(isEdited);
  edited.forEach(remember);
  if (edited.some(isLive)) ask();
}

function sendWhenChosen(input) {
  const { classList } = input.parentElement;
  for (const name of ["dragenter", "dragleave", "drop"]) {
    input.addEventListener(name, () => classList.toggle("over-it", name === "dragenter"));
  }
  input.addEventListener("change", () => {
    if (!input.files.length) return;
    const tooLarge = input.files[0].size > Number(input.dataset.most);
    byId(`${input.id}-problem`).textContent = tooLarge ? input.dataset.tooLarge : "";
    if (tooLarge) input.value = "";
    else input.form.requestSubmit();
  });
}

let following = false;

// The progress page gives way to the result. Any other page is only told of it.
async function followFits() {
  if (following || !address) return;
  following = true;
  const waiting = document.querySelector("[data-poll]");
  for (let page; (page = await fetchPage(waiting ? address : news)); await pause(POLL)) {
    if (waiting && !page.querySelector("[data-poll]")) return location.replace(withTyped(page.body.dataset.address));
    swapParts(page);
    if (!("busy" in page.body.dataset)) break;
  }
  following = false;
}

if (work && isUpToDate()) {
  showAddress();
  followTyping();
} else if (work) {
  document.body.hidden = true;
  location.replace(withTyped(address)); // with a fragment, the browser might only scroll
}
document.querySelectorAll("[type=file]").forEach(sendWhenChosen);
if ("busy" in document.body.dataset) followFits();
document.addEventListener("visibilitychange", () => document.hidden || followFits());
addEventListener("load", () => reveal(firstProblem()));
addEventListener("scrollend", repeatUnseenProblem);
byId("unseen").addEventListener("click", () => reveal(firstProblem()));

addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='/']:not(.panel)");
  if (link) link.href = withTyped(link.getAttribute("href"));
  const { set = "{}", add = "{}", copy, copied } = target.dataset;
  for (const [id, value] of Object.entries(JSON.parse(set))) write(byId(id), value);
  for (const [id, item] of Object.entries(JSON.parse(add))) write(byId(id), [...new Set([...byId(id).value.split(","), `${item}`])].filter(Boolean).join());
  if (!copy) return;
  getSelection().selectAllChildren(byId(copy));
  if (document.execCommand("copy")) target.textContent = copied; // the newer way needs HTTPS
});
addEventListener("submit", ({ target, submitter }) => {
  if (submitter?.name && target.closest("[data-outdates]")) remember(submitter); // that it was asked for
  target.setAttribute("action", withTyped(target.getAttribute("action")));
  if (submitter?.hasAttribute("formaction")) submitter.formAction = withTyped(submitter.formAction);
  if (!submitter?.hasAttribute("data-download")) (submitter ?? target).ariaBusy = "true";
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
