/** Standard SQL quoting, as DuckDB, SQLite and (for names) Postgres read it. */
export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export const quoteText = (text: string): string => `'${text.replaceAll("'", "''")}'`;
