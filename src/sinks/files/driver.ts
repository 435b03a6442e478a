import type { Problem } from '../../definition/problem.ts';
import type { FileSinkDefinition } from '../../definition/sink-types/files.ts';
import { didYouMean } from '../../definition/values.ts';
import type { Column } from '../../engine/columns.ts';
import type { FileStore } from '../../storage/stores/file-store.ts';
import type { Driver } from '../driver.ts';
import type { SinkContext } from '../sink.ts';

async function storeOf(definition: FileSinkDefinition, { secret }: SinkContext): Promise<FileStore> {
  const { bucket, folder } = definition;
  if (bucket === null) return (await import('../../storage/stores/folder-store.ts')).folderStore(folder);
  const [{ accessOf }, { s3Store }] = await Promise.all([
    import('./s3-access.ts'),
    import('../../storage/stores/s3-store.ts'),
  ]);
  return s3Store(accessOf(definition, secret), bucket, folder);
}

function* check({ partitionColumns }: FileSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  const [path, names] = [['partition_columns'], columns.map(({ name }) => name)];
  for (const name of partitionColumns.filter((one) => !names.includes(one))) {
    const hint = didYouMean(name, names) ?? `Its columns are ${names.join(', ')}.`;
    yield { path, message: `This sink gets no column named ${name}.`, hint };
  }
  if (names.every((name) => partitionColumns.includes(name)))
    yield { path, message: 'No column is left for the files.', hint: 'Partition by fewer columns.' };
}

export const file: Driver<FileSinkDefinition> = {
  sink: async (definition, context) =>
    new (await import('./file-sink.ts')).FileSink(definition, await storeOf(definition, context), context),
  reader: async (definition, context) =>
    new (await import('./file-reader.ts')).FileReader(definition, await storeOf(definition, context), context),
  check,
  secret: {
    types: ['s3'],
    form: '{"type":"s3","accessKeyId":"KEY_ID","secretAccessKey":"SECRET","region":"REGION"}',
    trial: async (name, value) => (await import('./s3-access.ts')).tryS3(name, value),
  },
};
