// After an install, makes the command a link to the program itself, so that starting it takes no Node.

const fs = require("node:fs");
const path = require("node:path");

// On Windows, and with other package managers, the command is a script that hands the launcher to Node.
if (process.platform !== "win32" && process.env.npm_config_user_agent?.startsWith("npm/")) {
  try {
    const link = path.join(__dirname, "link");
    fs.symlinkSync(path.relative(__dirname, require("./binary.js").find()), link);
    fs.renameSync(link, path.join(__dirname, "sidewire.js"));
  } catch {
    // The launcher stays, and says what is missing.
  }
}
