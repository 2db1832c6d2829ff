// Puts a chosen file of variables into its form, so that it can be read and mended there.

/** @returns {void} */
export function enableImports() {
  const chooser = document.querySelector("[data-import]");
  if (!(chooser instanceof HTMLInputElement)) return;
  chooser.addEventListener("change", () => {
    const [file, text, format] = [chooser.files?.[0], document.getElementById("text"), document.getElementById("format")];
    if (!file || !(text instanceof HTMLTextAreaElement) || !(format instanceof HTMLSelectElement)) return;
    const reader = new FileReader();
    reader.addEventListener("load", () => (text.value = String(reader.result)));
    reader.readAsText(file);
    format.value = formatOf(file.name.toLowerCase()) ?? format.value;
  });
}

/**
 * @param {string} name
 * @returns {string | undefined}
 */
function formatOf(name) {
  return ["json", "tfvars", "env"].find((format) => name.split(".").includes(format));
}
