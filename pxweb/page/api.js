// Calls to pxweb, which passes them on to pxd. A call that fails throws a Problem.

let token = "";

/** @param {string} secret */
export function useToken(secret) {
  token = secret;
}

/**
 * @template {keyof Results} Method
 * @param {Method} method
 * @param {object} params
 * @returns {Promise<Results[Method]>}
 */
export async function call(method, params = {}) {
  return result(post(method, JSON.stringify(params)));
}

/**
 * Exchanges a code for the token.
 * @param {string} code
 * @returns {Promise<string>}
 */
export function redeem(code) {
  return result(post("login", code));
}

/**
 * Gives `receive` a session's events, each once and in order, across restarts of the daemon. It pauses while the
 * tab is hidden, because a browser allows all tabs together only six connections.
 * @param {string} id
 * @param {(events: Logged[]) => void} receive
 * @param {AbortSignal} closed
 */
export function watch(id, receive, closed) {
  let seq = 0;
  const follow = async () => {
    if (closed.aborted) return;
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    const params = JSON.stringify({ id, after_seq: seq, keep_open: true });
    try {
      if (document.hidden) return;
      const response = await post("session.watch", params, AbortSignal.any([closed, hidden.signal]));
      await readLines(response, (lines) => {
        /** @type {Logged[]} */
        const events = lines.map((line) => JSON.parse(line));
        seq = events.at(-1)?.seq ?? seq;
        receive(events);
      });
    } catch {
      // The banner says why there is no connection.
    } finally {
      hidden.abort();
      setTimeout(follow, 500);
    }
  };
  follow();
}

/**
 * @param {Response} response
 * @param {(lines: string[]) => void} receive
 */
async function readLines(response, receive) {
  if (!response.ok) return;
  let rest = "";
  /** @param {string} text */
  const write = (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    receive(lines);
  };
  await response.body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
}

/**
 * @param {string} path
 * @param {string} body
 * @param {AbortSignal} [signal]
 */
function post(path, body, signal) {
  return fetch(`/${path}`, { method: "POST", headers: { Authorization: `Bearer ${token}` }, body, signal });
}

/** @param {Promise<Response>} request */
async function result(request) {
  const offline = { kind: "offline", message: "pxweb does not answer", hint: "run `pxctl web` again" };
  const response = await request.catch(() => Promise.reject(offline));
  const answer = await response.json().catch(() => Promise.reject(offline));
  if (response.status === 401) throw { ...answer.error, kind: "locked" };
  if (answer.error) throw answer.error;
  return answer.result;
}
