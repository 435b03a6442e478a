// The driver of each type of sink, under the `type` of its definition.

export { clickhouse } from './clickhouse/driver.ts';
export { dynamodb } from './dynamodb/driver.ts';
export { file, file as s3_sink } from './files/driver.ts';
export { kafka } from './kafka/driver.ts';
export { blackhole, print } from './local-drivers.ts';
export { mysql } from './mysql/driver.ts';
export { postgres } from './postgres/driver.ts';
export { elasticsearch, opensearch } from './search/driver.ts';
export { sqlite } from './sqlite/driver.ts';
export { sqs } from './sqs/driver.ts';
export { webhook } from './webhook/driver.ts';
