const platform = `${process.platform}-${process.arch}`;

/**
 * The program in this platform's package. Throws if that is not installed.
 * @returns {string}
 */
exports.find = () => {
  const name = `sidewire-${platform}`;
  try {
    return require.resolve(`${name}/sidewire${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    throw new Error(
      name in require("./package.json").optionalDependencies
        ? `the package ${name} is missing. Install sidewire again with optional dependencies; on Linux it needs glibc`
        : `there is no binary for ${platform}; build it from source`,
    );
  }
};
