// Puts the answer at the top of a study's page in optuna-dashboard, and marks its list of trials.
const banner = document.createElement("div");
banner.id = "statfilter-answer";
banner.style = `border: 1px solid #8885; border-radius: 4px; margin: 16px 16px 0; padding: 16px;
  box-sizing: border-box; max-width: calc(100vw - 100px); overflow-x: auto`;
const style = document.head.appendChild(document.createElement("style"));
style.textContent = `[data-statfilter]::after {content: " (" attr(data-statfilter) ")"; color: #d95f02}`;
const served = Number(document.currentScript.dataset.served);
let known = null, fetchedAt = 0, busy = false;

async function refresh(id) {
  busy = true;
  const response = await fetch(`/statfilter/${id}/answer`).catch(() => null);
  const now = response?.ok ? {id, ...(await response.json())} : null;
  [busy, fetchedAt] = [false, Date.now()];
  if (!now) return;
  // The dashboard never asks for a finished trial again, so it has to start afresh.
  if (now.outdated > served) {
    if (!document.activeElement.matches("textarea, input[type=text]")) location.reload();
    return;
  }
  if (known?.id !== id || known.html !== now.html) {
    banner.innerHTML = `${now.html}<a href="/statfilter/${id}" style="color: #2f86cf">All figures on one page</a>`;
  }
  known = now;
}

setInterval(() => {
  const [, id, rest] = location.pathname.match(/^\/dashboard\/studies\/(\d+)\/?(.*)/) ?? [];
  if (id && !busy && Date.now() - fetchedAt > (known?.id === id ? 5000 : 1000)) refresh(id);
  const current = id && known?.id === id, main = document.querySelector("main");
  if (!current || rest || !main) banner.remove();
  // The first child leaves room for the title bar.
  else if (banner.parentNode !== main) main.firstElementChild?.after(banner);
  for (const item of current ? document.querySelectorAll(".MuiListItemText-primary") : []) {
    const mark = known.marks[item.textContent.match(/^Trial (\d+)$/)?.[1]];
    if (mark && mark !== "feasible") item.dataset.statfilter = mark;
    else delete item.dataset.statfilter;
  }
}, 250);
