// In a cluster a pipeline's transactions carry its lease's token, so that a successor can end those of a frozen owner.
import { hash } from 'node:crypto';
import type { Lease } from '../sink.ts';

export interface Owner {
  pipeline: string;
  lease: Lease;
}

const TOKEN_DIGITS = 16;

const prefixOf = ({ pipeline }: Owner): string => `chainmirror ${hash('md5', pipeline).slice(0, 16)} `;
const nameOf = (owner: Owner): string => prefixOf(owner) + String(owner.lease.token).padStart(TOKEN_DIGITS, '0');

export const markTransaction = (owner: Owner): string => `SET LOCAL application_name = '${nameOf(owner)}'`;

export const endPredecessors = (owner: Owner): string => `
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname = current_database() AND usename = session_user
    AND application_name LIKE '${prefixOf(owner)}%' AND application_name COLLATE "C" < '${nameOf(owner)}'`;
