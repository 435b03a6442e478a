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
