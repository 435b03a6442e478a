const SPELLINGS: Record<string, string> = {
  sql: 'SQL',
  url: 'URL',
  abi: 'ABI',
  id: 'ID',
  ms: '(ms)',
  agg: 'aggregate',
  fn: 'function',
  s3: 'S3',
  sqs: 'SQS',
  mysql: 'MySQL',
  sqlite: 'SQLite',
  clickhouse: 'ClickHouse',
  dynamodb: 'DynamoDB',
  opensearch: 'OpenSearch',
};

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** `queue_url` becomes "Queue URL". */
export const labelOf = (key: string): string =>
  capitalized(
    key
      .replace(/_sink$/, '')
      .split('_')
      .map((word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word] : word))
      .join(' '),
  );

/** Messages about a key are written to follow its name. */
export const sentence = (message: string): string =>
  `${capitalized(message.replace(/^(?=is |must )/, 'this ')).replace(/\.$/, '')}.`;

/** The schemas' own words speak of the command line's environment and folder. */
export const forBuilder = (hint: string): string =>
  hint
    .replace(/: MY_DB stands for \w+/, ', which the server keeps encrypted')
    .replace(/(variables?) of the environment/, (_, word) => `${word}, as \${NAME}`)
    .replace('the current folder', "the server's folder");
