/** The words after `/aside`, if that is what a prompt's parts are. `opencode run` puts them in quotes. */
export function typedAside(parts: { text?: string; synthetic?: boolean }[]): string | undefined {
  const typed = parts.find(({ text, synthetic }) => text !== undefined && !synthetic)?.text ?? "";
  return /^\s*"?\/aside(?:\s|"?$)(.*)/is.exec(typed)?.[1];
}
