// Sends a chosen file to the signed link that waits for it. The page then shows what came of it.

/** @returns {void} */
export function enableUploads() {
  document.addEventListener("change", async ({ target }) => {
    if (!(target instanceof HTMLInputElement) || !target.dataset.upload || !target.files?.length) return;
    // The link names the server's public address, which need not be the one in use.
    const answer = await fetch(new URL(target.dataset.upload).pathname, { method: "PUT", body: target.files[0] }).catch(() => null);
    if (answer?.ok || answer?.status === 422) return location.reload();
    const refusal = await answer?.json().catch(() => null);
    target.setCustomValidity(refusal?.errors[0].detail ?? "The upload was cut short. The file may be too large.");
    target.reportValidity();
    target.addEventListener("blur", () => target.setCustomValidity(""), { once: true });
  });
}
