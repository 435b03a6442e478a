import { createHmac } from 'node:crypto';
import { critical } from './errors.ts';

/** What every process of a cluster is given. `catalog` and `key` are secret. */
export interface ClusterSettings {
  /** A Postgres URL. */
  catalog: string;
  /** An `s3://` URL, or a folder that all machines share. */
  lake: string;
  temporal: string;
  key: string;
}

const MEANINGS = {
  CHAINMIRROR_CATALOG: 'a Postgres URL',
  CHAINMIRROR_LAKE: 'an s3:// URL or a shared folder',
  CHAINMIRROR_TEMPORAL: "Temporal's HOST:PORT",
  CHAINMIRROR_KEY: 'a long random text, the same on every machine',
};

export const CLUSTER_VARIABLES = Object.keys(MEANINGS) as (keyof typeof MEANINGS)[];

/** Null in the embedded mode, where the key may be set alone. */
export function clusterSettingsIn(env: NodeJS.ProcessEnv): ClusterSettings | null {
  const values = CLUSTER_VARIABLES.map((name) => env[name]?.trim() ?? '');
  const [catalog = '', lake = '', temporal = '', key = ''] = values;
  if (!catalog && !lake && !temporal) return null;
  const unset = CLUSTER_VARIABLES.filter((_, index) => !values[index]);
  if (unset.length > 0) {
    const given = CLUSTER_VARIABLES.slice(0, 3).filter((name) => !unset.includes(name));
    throw critical(
      `A cluster needs four variables, and ${unset.join(', ')} ${unset.length > 1 ? 'are' : 'is'} not set.`,
      {
        hint: `Set ${unset.map((name) => `${name} to ${MEANINGS[name]}`).join('; ')}. For one machine, unset ${given.join(', ')}.`,
      },
    );
  }
  if (!/^postgres(ql)?:\/\//i.test(catalog))
    throw critical('CHAINMIRROR_CATALOG is not a Postgres URL.', {
      hint: 'Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE.',
    });
  return { catalog, lake, temporal, key };
}

/** The token of whoever has the cluster's key. Every server of the cluster takes it. */
export const clusterToken = ({ key }: ClusterSettings): string =>
  createHmac('sha256', key).update('token').digest('base64url');
