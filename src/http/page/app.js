// Starts the parts of the page. Each fills its own section and polls for itself.
import * as charts from "./charts/index.js";
import { find } from "./dom.js";
import * as hardware from "./hardware/index.js";
import * as runs from "./runs/index.js";
import * as sources from "./sources/index.js";
import * as who from "./who/index.js";

charts.start(find("#charts"));
runs.start(find("#runs"));
who.start(find("#who"));
hardware.start(find("#hardware"));
sources.start(find("#sources"));
