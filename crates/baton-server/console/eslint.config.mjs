// The console has no packages of its own, so this borrows the Node example's.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../../examples/node/", import.meta.url));
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: require("globals").browser },
    rules: {
      eqeqeq: "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))],
    },
  },
];
