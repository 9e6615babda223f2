/** Takes back the limits that `sidewire run` has set for OpenCode's start, before any command or server inherits them. */
export function liftNpmLimits(): void {
  for (const name of process.env.SIDEWIRE_NPM_LIMITS?.split(" ") ?? []) delete process.env[name];
}
