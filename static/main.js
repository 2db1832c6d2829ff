import { enableChanges } from "./changes.js";
import { enableControls } from "./controls.js";
import { enableImports } from "./import.js";
import { enableJump } from "./jump.js";
import { enableKeys } from "./keys.js";
import { stayLive } from "./live.js";
import { enableLogs } from "./log.js";
import { showElapsed, showRelativeTimes } from "./time.js";
import { enableUploads } from "./upload.js";

// First, while the page is still as the server wrote it.
if (document.body.dataset.events) stayLive(document.body.dataset.events);
enableControls();
enableImports();
enableUploads();
enableChanges();
enableLogs();
enableKeys();
enableJump();
showElapsed();
setInterval(showElapsed, 1000);
showRelativeTimes();
setInterval(showRelativeTimes, 30_000);
