import { enableControls } from "./controls.js";
import { enableImports } from "./import.js";
import { stayLive } from "./live.js";
import { showRelativeTimes } from "./time.js";

// First, while the page is still as the server wrote it.
if (document.body.dataset.events) stayLive(document.body.dataset.events);
enableControls();
enableImports();
showRelativeTimes();
setInterval(showRelativeTimes, 30_000);
