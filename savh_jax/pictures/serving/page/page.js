// The search is kept in the page's address, in the API's own parameters. Only an uploaded picture
// is not: it is kept with the history entry. What the index says is only ever set as text.

const PAGE_SIZE = 48;
const POLL_MILLISECONDS = 5000;

const $ = (id) => document.getElementById(id);
const query = () => new URLSearchParams(location.search);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const uploads = new Map(); // by the address of the preview, which the history entry holds
const upload = () => uploads.get(history.state?.preview);

let index = null; // the answer of api/index
let k = PAGE_SIZE;
let pending = null;
const shown = new Set();

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("the server cannot be reached");
  });
  if (response.ok) return response.json();
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.error ?? `the server answered with status ${response.status}`);
}

function showError(message) {
  $("error").textContent = message && `${message[0].toUpperCase()}${message.slice(1)}.`;
}

// Searching

function go(change, preview = history.state?.preview) {
  const next = query();
  change(next);
  history.pushState({ preview }, "", `?${next}`);
  if (!$("sidebar").contains(document.activeElement)) scrollTo(0, 0);
  restart();
}

function restart() {
  $("details").close();
  $("text").value = query().get("text") ?? "";
  k = PAGE_SIZE;
  search();
}

async function search({ extend = false } = {}) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const parameters = [...query()].filter(([name]) => ["text", "like", "where"].includes(name));
  const options = upload() && {
    method: "POST",
    body: upload(),
    headers: { "Content-Type": "application/octet-stream" },
  };
  const address = `api/search?${new URLSearchParams([...parameters, ["k", k]])}`;
  $("results").ariaBusy = "true";
  const answer = await ask(address, { signal, ...options }).catch((error) => ({ error }));
  if (signal.aborted) return;
  $("results").ariaBusy = "false";
  showError(answer.error?.message ?? "");
  showResults(answer, extend);
  showChips(answer.like);
  tickFilters();
}

function searchByFile(file) {
  if (!file || !index) return;
  if (!index.by_picture) return showError("this index cannot be searched by an uploaded picture");
  if (file.size > index.max_upload_bytes) {
    return showError(`${file.name} is over the limit of ${index.max_upload_bytes / 1e6} MB`);
  }
  const preview = URL.createObjectURL(file);
  uploads.set(preview, file);
  go((next) => {
    next.delete("like");
    setText(next);
  }, preview);
}

function searchLike(match) {
  go((next) => {
    next.set("like", match.key);
    next.delete("text");
  }, null);
  $("status").focus();
}

function setText(next) {
  if ($("text").value.trim()) next.set("text", $("text").value);
  else next.delete("text");
}

function setFilter(pair, isOn) {
  go((next) => {
    next.delete("where", pair);
    if (isOn) next.append("where", pair);
    setText(next);
  });
}

// Results

function showResults({ matches = [], has_more = false, spellings = {}, error }, extend) {
  if (!extend) {
    shown.clear();
    $("results").replaceChildren();
  }
  const cards = matches.filter(({ key }) => !shown.has(key) && shown.add(key)).map(card);
  $("results").append(...cards);
  if (extend) cards[0]?.firstChild.focus();
  $("more").hidden = !has_more || k >= index.max_k;

  const count = `${has_more ? "The first " : ""}${counted(shown.size, "picture")}.`;
  const notes = Object.entries(spellings).map(([word, other]) =>
    other ? `Read “${word}” as “${other}”.` : `No caption has “${word}”.`,
  );
  $("status").textContent = error ? "" : [shown.size ? count : "Nothing found.", ...notes].join(" ");
}

function picture(src, alt) {
  const image = element("img", { loading: "lazy", src, alt });
  image.onerror = () => image.replaceWith(element("div", { className: "missing" }, "No picture"));
  return image;
}

function card(match) {
  const label = match.text || match.name;
  const open = element(
    "button",
    { className: "open", onclick: () => showDetails(match) },
    match.picture && picture(match.picture, ""),
    element("span", { dir: "auto" }, label),
    match.text && !match.picture && element("small", { dir: "auto" }, match.id),
  );
  const similar = element(
    "button",
    { className: "link", ariaLabel: `More like this: ${match.name}`, onclick: () => searchLike(match) },
    "More like this",
  );
  return element("li", {}, open, similar);
}

function showDetails(match) {
  const filterBy = (column, value) => {
    const onclick = () => setFilter(`${column}=${value}`, true);
    return element("button", { className: "link", dir: "auto", title: "Filter by this", onclick }, value);
  };
  const cells = Object.entries(match.columns)
    .filter(([, cell]) => cell.length)
    .flatMap(([column, cell]) => [
      element("dt", {}, column),
      element("dd", {}, ...[cell].flat().map((value) => filterBy(column, value))),
    ]);
  $("title").textContent = match.name;
  $("caption").textContent = match.text;
  $("cells").replaceChildren(...cells);
  $("large").replaceChildren();
  if (match.picture) $("large").append(picture(`${match.picture}&size=1600`, match.name));
  $("similar").onclick = () => searchLike(match);
  $("details").showModal();
}

function showChips(like) {
  const chip = (label, remove, src) => {
    const image = src && element("img", { src, alt: "", onerror: () => image.remove() });
    const onclick = () => {
      remove();
      $("status").focus();
    };
    return element("li", {}, element("button", { ariaLabel: `Remove: ${label}`, onclick }, image, label));
  };
  const chips = query()
    .getAll("where")
    .map((pair) => chip(pair.replace("=", ": "), () => setFilter(pair, false)));
  const dropPicture = () => go((next) => next.delete("like"), null);
  if (upload()) chips.unshift(chip(upload().name, dropPicture, history.state.preview));
  if (query().has("like")) {
    chips.unshift(chip(`Like ${like?.name ?? query().get("like")}`, dropPicture, like?.picture));
  }
  $("chips").replaceChildren(...chips);
}

// The index and its filters

function showFilters() {
  const opened = [...$("filters").querySelectorAll("[open]")].map((group) => group.title);
  const groups = Object.entries(index.columns)
    // A column in which each value has one picture, such as the ids, groups nothing.
    .filter(([, counts]) => Object.values(counts ?? {}).some((count) => count > 1))
    .map(([column, counts]) => {
      const boxes = Object.entries(counts).map(([value, count]) =>
        element(
          "label",
          {},
          element("input", { type: "checkbox", value: `${column}=${value}` }),
          element("bdi", {}, value),
          element("small", {}, count.toLocaleString("en")),
        ),
      );
      return element(
        "details",
        { title: column, open: opened.includes(column) },
        element("summary", {}, column),
        element("div", { className: "values", role: "group", ariaLabel: column }, ...boxes),
      );
    });
  $("filters").replaceChildren(...groups);
  $("sidebar").hidden = !groups.length;
}

function tickFilters() {
  const pairs = query().getAll("where");
  for (const box of $("filters").querySelectorAll("input")) box.checked = pairs.includes(box.value);
}

async function followIndex() {
  const previous = index;
  try {
    index = await ask("api/index");
  } catch (error) {
    if (!previous) showError(error.message);
    return;
  }
  $("stale").hidden = !index.is_stale;
  if (index.version === previous?.version) return;
  document.title = `${index.name} · picture search`;
  $("name").textContent = index.name;
  $("text").placeholder = `Search ${counted(index.pictures, "picture")}`;
  $("text").hidden = $("submit").hidden = !index.by_text;
  $("choose").hidden = !index.by_picture;
  showFilters();
  search();
}

// Events

$("form").onsubmit = (event) => {
  event.preventDefault();
  go(setText);
};
$("filters").onchange = ({ target }) => setFilter(target.value, target.checked);
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  searchByFile($("file").files[0]);
  $("file").value = "";
};
$("more").onclick = () => {
  k = Math.min(k + PAGE_SIZE, index.max_k);
  search({ extend: true });
};
$("details").onclick = ({ target }) => target === $("details") && $("details").close();
document.onpaste = (event) => searchByFile(event.clipboardData.files[0]);
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("drop").hidden = !index?.by_picture;
};
document.ondragleave = ({ relatedTarget }) => ($("drop").hidden ||= !relatedTarget);
document.ondrop = (event) => {
  $("drop").hidden = true;
  if (event.dataTransfer.files.length) event.preventDefault();
  searchByFile(event.dataTransfer.files[0]);
};
onpopstate = restart;
document.onvisibilitychange = () => document.hidden || followIndex();
setInterval(document.onvisibilitychange, POLL_MILLISECONDS);

$("text").value = query().get("text") ?? "";
$("panel").open = matchMedia("(min-width: 50rem)").matches;
followIndex();
