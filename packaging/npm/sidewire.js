#!/usr/bin/env node
// The command, where link.js has not replaced it.

/** @param {unknown} error */
function fail(error) {
  console.error(`sidewire: ${error instanceof Error ? error.message : error}`);
  process.exit(1);
}

/**
 * Outlives a Ctrl+C that the agent survives, passes other signals on, and ends as the child does.
 * @param {string} binary
 * @param {string[]} args
 */
function supervise(binary, args) {
  const child = require("node:child_process").spawn(binary, args, { stdio: "inherit" }).on("error", fail);
  // A terminal sends these to the child too, and an agent takes a second Ctrl+C as the wish to quit.
  const typed = [0, 1, 2].some(require("node:tty").isatty) ? ["SIGINT", "SIGQUIT"] : [];
  for (const signal of /** @type {const} */ (["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGBREAK"])) {
    // On Windows every signal comes from the console, and to send one ends the child at once.
    process.on(signal, () => process.platform === "win32" || typed.includes(signal) || child.kill(signal));
  }
  child.on("exit", (status, signal) => {
    process.exitCode = signal ? 128 + require("node:os").constants.signals[signal] : (status ?? 1);
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  });
}

try {
  const binary = require("./binary.js").find();
  const args = process.argv.slice(2);
  // Node ignores it, and the agent would inherit that. A handler is not inherited.
  process.on("SIGXFSZ", () => {});
  // Node has `execve` from 22.15 on.
  if (process.platform !== "win32" && process.execve) process.execve(binary, [binary, ...args], process.env);
  else supervise(binary, args);
} catch (error) {
  fail(error);
}
