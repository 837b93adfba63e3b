const find = document.getElementById("find");
let timer, latest = 0;

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  let fresh;
  try {
    const response = await fetch(location.origin + location.pathname + location.search, {
      headers: { "Throttle-Find": encodeURIComponent(find.value) },
      signal: AbortSignal.timeout(10000),
    });
    fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  } catch {
    fresh = null;
  }
  if (turn !== latest) return;
  document.getElementById("stale").hidden = Boolean(fresh);
  document.body.classList.toggle("stale", !fresh);
  const main = document.querySelector("main"), selection = getSelection();
  const copying = !selection.isCollapsed && main.contains(selection.anchorNode);
  if (fresh && !copying) {
    for (const details of fresh.querySelectorAll("details")) details.open ||= document.getElementById(details.id)?.open;
    main.replaceWith(fresh);
  }
  refreshIn(2000);
}

function refreshIn(delay) {
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, delay);
}

find.addEventListener("input", () => refreshIn(250));
document.addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(2000);
