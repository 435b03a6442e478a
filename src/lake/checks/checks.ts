import type { Check } from './check.ts';
import { missingBlocks } from './missing-blocks.ts';
import { missingLogs } from './missing-logs.ts';
import { missingTransactions } from './missing-transactions.ts';
import { parentLinks } from './parent-links.ts';

/** A check that is listed here runs on every segment of every chain. */
export const CHECKS: readonly Check[] = [missingBlocks, parentLinks, missingTransactions, missingLogs];
