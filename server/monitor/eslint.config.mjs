// The status page has no packages of its own, and borrows the Node client's tools.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../sdk/node/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  { files: ["page/*.js"], languageOptions: { globals: require("globals").browser } },
  { files: ["*.mjs"], languageOptions: { globals: require("globals").nodeBuiltin } },
];
