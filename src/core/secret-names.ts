const SECRET_NAME = /key(?!word|board|_by)|token(?!s\b|s_|iz)|secret|passw|credential|auth(?!or(?!iz))/i;

export function looksSecret(name: string): boolean {
  return SECRET_NAME.test(name);
}
