// The secret of a sink on AWS.
import { critical, type MirrorError } from '../../base/errors.ts';
import type { AwsAccess } from '../../storage/stores/aws.ts';

/** The client takes any empty answer of status 200 for a success. */
export const notThatService = (service: string): MirrorError =>
  critical(`The host does not answer as ${service} does.`, { hint: "Check the secret's endpoint." });

/** Reads Goldsky's JSON of the given type, or `KEY_ID:SECRET[:TOKEN]`. No error quotes the secret. */
export function parseAwsSecret(secret: string, type: 's3' | 'sqs' | 'dynamodb'): AwsAccess {
  const idField = type === 's3' ? 'accessKeyId' : 'accessKey';
  const malformed = (cause: string): MirrorError =>
    critical(cause, {
      hint: `Give {"type":"${type}","${idField}":"KEY_ID","secretAccessKey":"SECRET","region":"REGION"}, or KEY_ID:SECRET.`,
    });
  const text = secret.trim();
  if (!text.startsWith('{')) {
    const [, accessKeyId, secretAccessKey, sessionToken] = /^([^\s:]+):(?!\/\/)([^\s:]+)(?::(\S+))?$/.exec(text) ?? [];
    if (!accessKeyId || !secretAccessKey) throw malformed('it is neither JSON nor a pair of keys.');
    return { accessKeyId, secretAccessKey, sessionToken };
  }
  let json: Record<string, unknown>;
  try {
    json = JSON.parse(text);
  } catch {
    throw malformed('it is not valid JSON.');
  }
  const field = (name: string): string | undefined => {
    const value = json[name] ?? '';
    if (typeof value !== 'string') throw malformed(`its "${name}" must be text.`);
    return value.trim() || undefined;
  };
  if (field('type')?.toLowerCase() !== type) throw malformed(`its "type" must be "${type}".`);
  const [accessKeyId, secretAccessKey] = [field('accessKeyId') ?? field('accessKey'), field('secretAccessKey')];
  if (!accessKeyId || !secretAccessKey) throw malformed(`it needs "${idField}" and "secretAccessKey".`);
  return {
    accessKeyId,
    secretAccessKey,
    sessionToken: field('sessionToken'),
    region: field('region'),
    endpoint: field('endpoint'),
  };
}
