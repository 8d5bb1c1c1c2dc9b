// Calls to the server. Paths are relative, so the page works under a proxy's prefix too.

export function remember(token) {
  sessionStorage.setItem("token", token.trim());
}

/** Takes a token from the address's fragment, which browsers never send, and tidies the address. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  remember(token);
  history.replaceState(null, "", location.pathname);
}

/** The answer to a GET, or to a POST of a file or a value. A refusal is thrown, with its `status`. */
export async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const request = { headers: token ? { authorization: `Bearer ${token}` } : {} };
  if (body) {
    const isFile = body instanceof Blob;
    Object.assign(request, { method: "POST", body: isFile ? body : JSON.stringify(body) });
    request.headers["content-type"] = isFile ? "application/octet-stream" : "application/json";
  }
  const response = await fetch(path, request).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response.json();
  const { error, help } = await response.json().catch(() => ({ error: `status ${response.status}` }));
  throw Object.assign(new Error(help ? `${error} (${help})` : error), { status: response.status });
}
