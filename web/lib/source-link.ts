// Links from a function to its source, in an editor or a repository.

export interface Source {
  readonly file: string;
  readonly line: number | null;
  readonly release: string | undefined;
}

/** `template` is like `vscode://file/home/me/shop/{file}:{line}`. */
export function sourceLink(template: string, { file, line, release }: Source): string | undefined {
  if (!/^(?!javascript:)[a-z][a-z0-9+.-]*:\/\//i.test(template)) {
    return undefined;
  }
  const encodePath = (path: string) => path.split("/").map(encodeURIComponent).join("/");
  const values: Record<string, string> = {
    "{file}": encodePath(file),
    "{line}": `${line || 1}`,
    "{release}": encodePath(release ?? "HEAD"),
  };
  return template.replace(/\{(file|line|release)\}/g, (field) => values[field]);
}
