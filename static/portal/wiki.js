// The wiki's scripts. Listeners sit on the document, because htmx replaces the body on navigation.

import "./wiki/reading.js";
import "./wiki/completion.js";
import "./wiki/editor.js";
import "./wiki/attaching.js";
import "./wiki/comments.js";
import "./wiki/importing.js";
