// Every page works without this. It tells the server the time zone, leads a plain address to the login's private
// path, and keeps what is marked `data-refresh` current.
"use strict";

const REFRESH_MS = 2000;

function tellZone() {
  const shown = document.querySelector("[data-zone]")?.dataset.zone;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `backbrief_tz=${encodeURIComponent(zone)}`;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (isSet()) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  if (shown && shown !== zone && isSet()) location.reload();
}

// The login cookie is sent only under its private path. Local storage, unlike a cookie, belongs to this port alone.
function followLogin() {
  const { prefix, loggedIn } = document.body.dataset;
  const known = localStorage.getItem("prefix");
  const back = document.querySelector("input[name=back][data-follow]")?.value;
  if (loggedIn !== undefined) localStorage.setItem("prefix", prefix);
  else if (back && known === prefix) localStorage.removeItem("prefix");
  else if (back && known) location.replace(known + back + location.hash);
}

async function refresh() {
  const old = document.querySelector("[data-refresh]");
  if (!old) return;
  // Swapping it would take the focus from someone at the keyboard.
  if (!document.hidden && !old.querySelector(":focus-visible")) {
    const answer = await fetch(location.href).catch(() => null);
    const text = answer?.ok ? await answer.text().catch(() => "") : "";
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(old.id);
    if (fresh) old.replaceWith(fresh);
    else old.classList.add("out-of-date");
  }
  setTimeout(refresh, REFRESH_MS);
}

tellZone();
setTimeout(refresh, REFRESH_MS);
followLogin();
