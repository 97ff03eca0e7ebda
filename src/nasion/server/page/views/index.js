// The views. To add one, write its module and list it here. A view has:
//   name, title, roles   its address, its tab, and who gets it
//   start()              its own part of the state
//   follow(own)          optional: starts the tasks that its state calls for, before each drawing
//   draw(own)            its elements
//   drop(own, files), leave(own)   optional

import { state } from "../state.js";
import { identify } from "./identify.js";
import { kiosk } from "./kiosk.js";
import { live } from "./live.js";
import { log } from "./log.js";
import { people } from "./people.js";
import { tokens } from "./tokens.js";

export const VIEWS = [identify, live, people, log, tokens, kiosk];

export const stateOf = (view) => (state.views[view.name] ??= view.start());
