export interface Token {
  /** In UTF-8 bytes. */
  start: number;
  text: string;
  /** The text in lowercase. */
  word: string;
}

const SPACE = String.raw`\s\u200b-\u200d\u2060`;
const TOKEN = new RegExp(
  [
    String.raw`(?<skipped>[${SPACE}]+|--[^\n\r]*)`,
    String.raw`e'(?:[^'\\]+|\\.|'')*'?`,
    ...["'", '"', '`'].map((quote) => `(?:${quote}[^${quote}]*${quote}?)+`),
    String.raw`(?<tag>\$(?:[a-z_]\w*)?\$).*?(?:\k<tag>|$)`,
    String.raw`[^\0-#%-/:-@[-^\x60{-\x7f${SPACE}]+`,
    String.raw`::|:=|<>|!=|<=|<<|\|\||.`,
  ].join('|'),
  'isy',
);

/** Comments nest. */
function endOfComment(sql: string, start: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  let depth = 0;
  for (let mark = marks.exec(sql); mark; mark = marks.exec(sql)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return sql.length;
}

/** Without spaces and comments. DuckDB's own `sql_tokenize` takes time that doubles with each level of nesting. */
export function tokensOf(sql: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0, start = 0; at < sql.length; ) {
    TOKEN.lastIndex = at;
    const match = sql.startsWith('/*', at) ? null : TOKEN.exec(sql);
    const text = match?.[0] ?? sql.slice(at, endOfComment(sql, at));
    if (match && !match.groups?.skipped) tokens.push({ start, text, word: text.toLowerCase() });
    at += text.length;
    start += Buffer.byteLength(text);
  }
  return tokens;
}
