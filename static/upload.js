// Sends a chosen file to the signed link that waits for it. The page then shows what came of it.

/**
 * @param {EventTarget | null} input
 * @returns {Promise<void>}
 */
async function send(input) {
  if (!(input instanceof HTMLInputElement) || !input.dataset.upload || !input.files?.length) return;
  // The link names the server's public address, which need not be the one in use.
  const answer = await fetch(new URL(input.dataset.upload).pathname, { method: "PUT", body: input.files[0] }).catch(() => null);
  if (answer?.ok || answer?.status === 422) return location.reload();
  const refusal = await answer?.json().catch(() => null);
  input.setCustomValidity(refusal?.errors[0].detail ?? "The upload was cut short. The file may be too large.");
  input.reportValidity();
  input.addEventListener("blur", () => input.setCustomValidity(""), { once: true });
}

/** @returns {void} */
export function enableUploads() {
  document.addEventListener("change", ({ target }) => send(target));
  // A file may have been chosen before this script arrived.
  document.querySelectorAll("[data-upload]").forEach(send);
}
