// Lint rules for the demo's page and for the system tests that drive it.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    files: ["crates/zonemesh-cli/page/**/*.js"],
    languageOptions: { globals: globals.browser },
  },
  {
    files: ["system/**/*.js"],
    // The tests run in Node, but hand functions to the browser to evaluate.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
