// Answers from the dashboard's server, and the token for it. web/api.py lists the questions.

const TOKEN_KEY = "peerdrift-token"; // not a cookie, which every port of the host would be sent

class TokenNeeded extends Error {}

async function request(path, options = {}) {
  const token = localStorage.getItem(TOKEN_KEY);
  // A header holds bytes, and the server compares those of UTF-8.
  const bearer = token && {
    Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`,
  };
  const response = await fetch(path, { ...options, headers: { ...options.headers, ...bearer } }).catch(() => {
    throw new Error("The server does not answer. Check that peerdrift is still running.");
  });
  if (response.status === 401) throw new TokenNeeded();
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function askServer(question, parameters = {}) {
  return request(withQuery(`api/${question}`, parameters));
}

function tellServer(change, body) {
  const headers = { "Content-Type": "application/json" };
  return request(`api/${change}`, { method: "POST", headers, body: JSON.stringify(body) });
}

function tokenView() {
  const signIn = ({ token }) => {
    localStorage.setItem(TOKEN_KEY, token.trim());
    show();
  };
  const hint = localStorage.getItem(TOKEN_KEY)
    ? "That token is not the right one"
    : "This browser will remember it";
  const box = input("Token", {
    type: "password",
    name: "token",
    required: true,
    autocomplete: "current-password",
  });
  return [heading("This dashboard needs its token", hint), form(signIn, box, el("button", "Open"))];
}

function signOut() {
  localStorage.removeItem(TOKEN_KEY);
  location.reload();
}
