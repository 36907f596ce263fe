// Asks for the API key.

import { key } from "../api.js";
import { alert, h, note } from "../dom.js";

export function signIn(refused, proceed) {
  const secret = h("input", {
    type: "password",
    placeholder: "API key",
    autocomplete: "current-password",
    ariaLabel: "API key",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(secret.value.trim());
    proceed();
  };
  setTimeout(() => secret.focus());
  return h(
    "form.card.narrow.sign-in",
    { onsubmit },
    h("h1", "This service needs a key"),
    note(
      "Whoever runs it makes one with ",
      h("code", "lowdisc keys create NAME"),
      ". It is kept until you close this tab.",
    ),
    refused && alert("That key is unknown or revoked."),
    secret,
    h("button.primary", "Use this key"),
  );
}
