// The server renders everything. This script only sends forms early and swaps in what changed.

const byId = (id) => document.getElementById(id);
const { address, news, offline } = document.body.dataset;
const POLL = 400, RETRY = 2000; // milliseconds
const pause = (time) => new Promise((resume) => setTimeout(resume, time));

// While the server gives no answer, the figures on show belong to other input, and are hidden.
function showTrouble(message) {
  byId("trouble").hidden = !message;
  byId("trouble").firstChild.textContent = message;
  document.body.classList.toggle("stale", Boolean(message));
}

// Tries until the server is reached. Gives null if that refuses.
async function fetchPage(url, form) {
  for (;;) {
    try {
      const body = form && new URLSearchParams(new FormData(form));
      const answer = await fetch(url, { method: form ? "POST" : "GET", body, headers: { "x-live": "1" } });
      showTrouble(answer.ok ? "" : (await answer.json()).error);
      return answer.ok ? new DOMParser().parseFromString(await answer.text(), "text/html") : null;
    } catch {
      showTrouble(offline);
      await pause(RETRY);
    }
  }
}

// A part that holds fields has a value in data-part, and is kept until that value changes.
function swapParts(page) {
  const focused = document.activeElement.id;
  for (const fresh of page.querySelectorAll("[data-part]")) {
    const old = byId(fresh.id);
    const { part } = fresh.dataset;
    if (!old || (part ? part === old.dataset.part : fresh.innerHTML === old.innerHTML)) continue;
    const scrolled = old.querySelector(".scroll")?.scrollLeft;
    old.dataset.part = part;
    old.replaceChildren(...fresh.childNodes);
    old.querySelector(".scroll")?.scrollTo(scrolled, 0);
    old.dispatchEvent(new Event("swapped"));
  }
  for (const fresh of page.querySelectorAll(".box input")) byId(fresh.id)?.setAttribute("placeholder", fresh.placeholder);
  for (const fresh of page.querySelectorAll("[data-for]")) {
    const { min, max, step, defaultValue: value, dataset: { for: box } } = fresh;
    const answersItsBox = value && byId(box)?.value.trim() === page.getElementById(box).value;
    if (answersItsBox) Object.assign(byId(fresh.id), { min, max, step, value });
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

// One request at a time, and one more if the form changed meanwhile.
function keepLive(form) {
  let stale = false;
  async function send() {
    stale = true;
    if (form.dataset.sending) return;
    form.dataset.sending = "yes";
    while (stale) {
      stale = false;
      const page = await fetchPage(form.dataset.live || form.action, form);
      if (page) swapParts(page);
    }
    delete form.dataset.sending;
    repeatUnseenProblem();
  }
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches(".box input")) return;
    event.preventDefault(); // it would press the form's first button
    send();
  });
  // A slow box makes the server read the file again, so it is sent only when it is done.
  form.addEventListener("change", ({ target }) => "slow" in target.dataset && send());
  form.addEventListener("input", ({ target }) => {
    if (target.dataset.for) byId(target.dataset.for).value = target.value;
    if ((target.name || target.dataset.for) && !("slow" in target.dataset)) send();
  });
  // On a slow link, the form can be used before this script arrives.
  if ([...form.querySelectorAll("input[name], select[name]")].some(isEdited)) send();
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
    if (waiting && !page.querySelector("[data-poll]")) return location.replace(page.body.dataset.address);
    swapParts(page);
    if (!("busy" in page.body.dataset)) break;
  }
  following = false;
}

// The address names the data and the model, so that Reload and Back come to the same ones.
if (address) history.replaceState(null, "", address + location.hash);
document.querySelectorAll("form[data-live]").forEach(keepLive);
document.querySelectorAll("[type=file]").forEach(sendWhenChosen);
if ("busy" in document.body.dataset) followFits();
document.addEventListener("visibilitychange", () => document.hidden || followFits());
addEventListener("load", () => reveal(firstProblem()));
addEventListener("scrollend", repeatUnseenProblem);
byId("unseen").addEventListener("click", () => reveal(firstProblem()));

addEventListener("click", ({ target }) => {
  for (const [id, value] of Object.entries(JSON.parse(target.dataset?.set ?? "{}"))) {
    Object.assign(byId(id), { value }).dispatchEvent(new Event("input", { bubbles: true }));
  }
});
// A form that is too slow to be live hides the figures that its old values gave.
addEventListener("input", ({ target }) => target.closest("[data-outdates]")?.classList.add("stale"));
addEventListener("submit", ({ target, submitter }) => {
  if (!submitter?.hasAttribute("data-download")) (submitter ?? target).ariaBusy = "true";
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
