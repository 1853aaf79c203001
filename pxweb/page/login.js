// Gets the token: for the code in the address, from another tab, or for a code that the user types.

import { call, redeem, useToken } from "./api.js";
import { fill, h, inline, problem } from "./dom.js";

// With this option, the worker outlives its last tab for long enough to see it reloaded.
const options = /** @type {WorkerOptions} */ ({ extendedLifetime: true });
const keeper = "SharedWorker" in window ? new SharedWorker("keeper.js", options) : null;

/** Resolves once calls will be let in. */
export async function logIn() {
  const token = (await fromAddress()) || (await fromKeeper()) || (await fromUser());
  keeper?.port.postMessage(token);
  useToken(token);
}

async function fromAddress() {
  const code = location.hash.match(/^#code=(.*)/)?.[1];
  if (!code) return "";
  history.replaceState(null, "", "/");
  return redeem(code).catch(() => "");
}

async function fromKeeper() {
  if (!keeper) return "";
  /** @type {string} */
  const token = await new Promise((resolve) => {
    keeper.addEventListener("error", () => resolve(""));
    keeper.port.addEventListener("message", ({ data }) => resolve(data));
    keeper.port.start();
  });
  useToken(token);
  // An earlier pxweb on this port may have given it.
  return (
    token &&
    call("web.folders").then(
      () => token,
      () => "",
    )
  );
}

/** @returns {Promise<string>} */
function fromUser() {
  const code = h("input", { ariaLabel: "Code", autocomplete: "off", spellcheck: false, required: true });
  code.placeholder = "0000-0000-0000-0000-0000";
  const failure = h("div");
  const form = h(
    "form",
    "login",
    h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", "", "Enter the code"),
    h("p", "muted", inline("It is the last one that `pxctl web` printed in your terminal, and it works once.")),
    code,
    h("button", "primary", "Open"),
    failure,
  );
  fill(document.body, form);
  code.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      redeem(code.value).then(resolve, (error) => fill(failure, problem(error)));
    });
  });
}
