import { ListBucketsCommand } from '@aws-sdk/client-s3';
import type { FileSinkDefinition } from '../../definition/sink-types/files.ts';
import { fillVariables } from '../../definition/variables.ts';
import { type AwsAccess, AwsCalls, unless } from '../../storage/stores/aws.ts';
import { s3Client } from '../../storage/stores/s3-store.ts';
import { notThatService, parseAwsSecret } from '../common/aws.ts';
import { fromSecret } from '../common/secret.ts';

const parseSecret = (name: string, value: string): AwsAccess => fromSecret(name, () => parseAwsSecret(value, 's3'));

export function accessOf(definition: FileSinkDefinition, secret: (name: string) => string): AwsAccess {
  const { secretName, region, endpoint } = definition;
  const filled = (text = ''): string => fillVariables(text, secret).text;
  const keys = secretName
    ? parseSecret(secretName, secret(secretName))
    : {
        accessKeyId: filled(definition.access_key_id),
        secretAccessKey: filled(definition.secret_access_key),
        sessionToken: filled(definition.session_token),
      };
  return { ...keys, ...(region && { region }), ...(endpoint && { endpoint }) };
}

/** A secret names no bucket, and keys that may not list the buckets are still good. */
export async function tryS3(name: string, value: string): Promise<string> {
  const access = parseSecret(name, value);
  const client = s3Client(access);
  const listing = new AwsCalls().make('list the buckets', (options) => client.send(new ListBucketsCommand(), options));
  const listed = await unless(/^AccessDenied$/, listing).finally(() => client.destroy());
  if (listed && !listed.Buckets && !listed.Owner) throw notThatService('S3');
  const sees = listed ? `can see ${listed.Buckets?.length ?? 0} of its buckets` : 'may not list its buckets';
  return `S3 at ${access.endpoint ?? access.region} accepts the keys, which ${sees}.`;
}
