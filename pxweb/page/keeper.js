// A shared worker that holds the token, so that a reload or a second tab needs no new code. Cookies and web storage
// would put the token in a file, which the model's commands can read.

let token = "";

addEventListener("connect", (event) => {
  const [port] = /** @type {MessageEvent} */ (event).ports;
  port.addEventListener("message", ({ data }) => (token = data));
  port.start();
  port.postMessage(token);
});
