import { isAbsolute, resolve } from 'node:path';
import { critical } from '../../base/errors.ts';
import type { AwsAccess } from '../stores/aws.ts';
import type { FileStore } from '../stores/file-store.ts';

/** What CHAINMIRROR_LAKE says. */
export interface StorageAddress {
  place: string;
  /** What to look at when the storage refuses. */
  hint: string;
  /** A folder that has been unmounted takes files as if nothing were wrong. */
  isMounted: boolean;
  open(): Promise<FileStore>;
}

/** The files are a few megabytes each, and a storage that has hung should soon be told of. */
export const TRANSFER_MS = 60_000;

/** Only from variables: a profile or a machine's role would mean asking an address that the user has not given. */
function accessIn(env: NodeJS.ProcessEnv): AwsAccess {
  const first = (...names: string[]): string | undefined => names.map((name) => env[name]?.trim()).find(Boolean);
  const [accessKeyId, secretAccessKey] = [first('AWS_ACCESS_KEY_ID'), first('AWS_SECRET_ACCESS_KEY')];
  const [region, endpoint] = [
    first('AWS_REGION', 'AWS_DEFAULT_REGION'),
    first('AWS_ENDPOINT_URL_S3', 'AWS_ENDPOINT_URL'),
  ];
  if (!accessKeyId || !secretAccessKey) {
    throw critical('CHAINMIRROR_LAKE is in S3, and there are no keys for it.', {
      hint: 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Profiles and instance roles are not read.',
    });
  }
  if (!region && !endpoint) {
    throw critical('CHAINMIRROR_LAKE is in S3, and nothing says where that is.', {
      hint: "Set AWS_REGION, or AWS_ENDPOINT_URL for a store other than Amazon's.",
    });
  }
  return { accessKeyId, secretAccessKey, sessionToken: first('AWS_SESSION_TOKEN'), region, endpoint };
}

/** Reads `s3://bucket/prefix` or the path of a folder. No error quotes a URL, which may hold keys. */
export function storageAt(typed: string, env: NodeJS.ProcessEnv): StorageAddress {
  const text = typed.trim();
  if (isAbsolute(text)) {
    const place = resolve(text);
    return {
      place,
      hint: 'CHAINMIRROR_LAKE must be a folder that every machine has mounted, and can write.',
      isMounted: true,
      open: async () => (await import('../stores/folder-store.ts')).folderStore(place),
    };
  }
  const [, bucket, path = ''] = /^s3:\/\/([\w.-]+)(\/[^?#@]*)?$/i.exec(text) ?? [];
  const parts = path.split('/').filter(Boolean);
  if (!bucket || parts.some((part) => /^\.\.?$/.test(part))) {
    throw critical('CHAINMIRROR_LAKE is neither s3://BUCKET/PREFIX nor the absolute path of a folder.', {
      hint: 'The address and keys of an S3 store go in AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
    });
  }
  const prefix = parts.map((part) => `${part}/`).join('');
  return {
    place: `s3://${bucket}/${prefix}`,
    hint: 'Check CHAINMIRROR_LAKE, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL. The keys must be allowed to list, get, put and delete there.',
    isMounted: false,
    async open() {
      const access = accessIn(env);
      const { s3Store } = await import('../stores/s3-store.ts');
      try {
        return s3Store(access, bucket, prefix, TRANSFER_MS);
      } catch (error) {
        throw critical(`CHAINMIRROR_LAKE: ${(error as Error).message}`, { hint: this.hint });
      }
    },
  };
}
