// Fetches the page again and changes only what differs, so that focus, scrolling
// and open details stay as the reader left them.

const pause = 2000;
const patience = 15000;

const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }

  // Moving a node takes its focus away, so those that go are removed first.
  const spare = [...node.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const index = spare.findIndex((old) => alike(old, child));
    if (index < 0) return child;
    const [kept] = spare.splice(index, 1);
    update(kept, child);
    return kept;
  });
  spare.forEach((old) => old.remove());
  children.forEach((child, index) => {
    if (node.childNodes[index] !== child) node.insertBefore(child, node.childNodes[index] ?? null);
  });
}

async function fetchMain() {
  // Without any user name and password that the address has: fetch refuses those.
  const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
}

// Space between blocks means nothing, and would have to be moved around what has the focus.
function tidy(main) {
  for (const parent of main.querySelectorAll("section, article, ol, ul")) {
    for (const child of [...parent.childNodes]) if (child.nodeType === Node.TEXT_NODE) child.remove();
  }
  return main;
}

function show(state, words) {
  const connection = document.getElementById("connection");
  connection.className = `state ${state}`;
  if (connection.textContent !== words) connection.textContent = words;
}

const main = tidy(document.querySelector("main"));
let readAt = new Date();
show("passed", "live");
for (;;) {
  await new Promise((resume) => setTimeout(resume, pause));
  if (document.hidden) continue;
  try {
    update(main, tidy(await fetchMain()));
    readAt = new Date();
    show("passed", "live");
  } catch {
    show("failed", `not updated since ${readAt.toLocaleTimeString()}`);
  }
}
