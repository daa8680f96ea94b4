// The server renders everything. This script only sends forms early and swaps in what changed.

const offline = document.getElementById("offline");

async function fetchPage(url, body) {
  try {
    const answer = await fetch(url, { method: body ? "POST" : "GET", body, headers: { "x-live": "1" } });
    offline.hidden = answer.ok;
    return answer.ok ? new DOMParser().parseFromString(await answer.text(), "text/html") : null;
  } catch {
    offline.hidden = false;
    return null;
  }
}

// A part that holds fields has a value in data-part, and is kept until that value changes.
function swapParts(page) {
  for (const fresh of page.querySelectorAll("[data-part]")) {
    const old = document.getElementById(fresh.id);
    const { part } = fresh.dataset;
    if (!old || (part ? part === old.dataset.part : fresh.innerHTML === old.innerHTML)) continue;
    const focused = [...old.querySelectorAll("a, button")].indexOf(document.activeElement);
    old.dataset.part = part;
    old.replaceChildren(...fresh.childNodes);
    old.querySelectorAll("a, button")[focused]?.focus();
    old.dispatchEvent(new Event("swapped"));
  }
}

// One request at a time, and one more if the form changed meanwhile.
function keepLive(form) {
  let stale = false;
  form.addEventListener("keydown", (event) => {
    // Enter in a box has nothing left to send, and would press the form's first button.
    if (event.key === "Enter" && event.target.matches(".box input") && !event.isComposing) event.preventDefault();
  });
  form.addEventListener("input", async ({ target }) => {
    if (!target.name && !target.dataset.for) return;
    stale = true;
    if (form.dataset.sending) return;
    form.dataset.sending = "yes";
    while (stale) {
      stale = false;
      const page = await fetchPage(form.dataset.live, new URLSearchParams(new FormData(form)));
      if (page?.body.dataset.key === document.body.dataset.key) swapParts(page);
      else if (page) location.assign(document.querySelector("[aria-current=page]").href);
    }
    delete form.dataset.sending;
  });
}

function pairSlider(slider) {
  const box = document.getElementById(slider.dataset.for);
  slider.addEventListener("input", () => (box.value = slider.value));
  box.addEventListener("input", () => (slider.value = parseFloat(box.value) || 0));
}

function sendWhenChosen(input) {
  const { classList } = input.parentElement;
  for (const name of ["dragenter", "dragleave", "drop"]) {
    input.addEventListener(name, () => classList.toggle("over-it", name === "dragenter"));
  }
  input.addEventListener("change", () => {
    if (!input.files.length) return;
    const tooLarge = input.files[0].size > Number(input.dataset.most);
    input.form.querySelector(".problem").textContent = tooLarge ? input.dataset.tooLarge : "";
    if (tooLarge) input.value = "";
    else input.form.requestSubmit();
  });
}

async function poll() {
  const page = await fetchPage(location.pathname);
  if (page && !page.querySelector("[data-poll]")) return location.replace(location.pathname);
  if (page) swapParts(page);
  setTimeout(poll, 400);
}

document.querySelectorAll("form[data-live]").forEach(keepLive);
document.querySelectorAll("[data-for]").forEach(pairSlider);
document.querySelectorAll("[type=file]").forEach(sendWhenChosen);
if (document.querySelector("[data-poll]")) poll();

addEventListener("click", ({ target }) => {
  for (const [id, value] of Object.entries(JSON.parse(target.dataset?.set ?? "{}"))) {
    const box = Object.assign(document.getElementById(id), { value });
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

// Buttons with a formaction give a download, and the page stays.
addEventListener("submit", ({ target, submitter }) => {
  if (!submitter?.hasAttribute("formaction")) (submitter ?? target).ariaBusy = "true";
});
addEventListener("pageshow", () => {
  document.querySelectorAll("[aria-busy]").forEach((busy) => (busy.ariaBusy = null));
});
