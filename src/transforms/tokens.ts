import type { Engine } from '../engine/engine.ts';
import { quoteText } from '../engine/quote.ts';

export interface Token {
  /** In UTF-8 bytes. */
  start: number;
  /** In lowercase. */
  word: string;
}

/** None for text that cannot be split, as the parser says better what is wrong with it. */
export function tokensOf(engine: Engine, sql: string): Promise<Token[]> {
  const query = `SELECT start, lower(word) AS word FROM sql_tokenize(${quoteText(sql)}) token (start, kind, word)
    WHERE kind <> 'COMMENT' ORDER BY start`;
  return engine.all<Token>(query).catch(() => []);
}
