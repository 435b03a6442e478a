// Each type of sink, under the name that a file gives it. Its driver is in `src/sinks/drivers.ts`.

export { dynamodb, sqs, sqs as sqs_sink } from './aws.ts';
export { clickhouse } from './clickhouse.ts';
export { file, s3Sink as s3_sink } from './files.ts';
export { kafka } from './kafka.ts';
export { blackhole, print } from './local.ts';
export { mysql, mysql as mysql_sink } from './mysql.ts';
export { postgres } from './postgres.ts';
export { postgresAggregate as postgres_aggregate } from './postgres-aggregate.ts';
export { elasticsearch, opensearch } from './search.ts';
export { sqlite } from './sqlite.ts';
export { webhook } from './webhook.ts';
