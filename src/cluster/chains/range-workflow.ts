import { proxyActivities } from '@temporalio/workflow';

interface RangeActivities {
  /** Lends this worker to a chain's follower, until the range with that ticket is done. */
  lendHand(chain: string, ticket: string): Promise<void>;
}

/** One range of a backfill. If every try fails, the follower does it itself. */
export async function range(chain: string, ticket: string, taskQueue: string): Promise<void> {
  const { lendHand } = proxyActivities<RangeActivities>({
    taskQueue,
    heartbeatTimeout: '5s',
    startToCloseTimeout: '1h',
    retry: { initialInterval: '100ms', maximumAttempts: 4 },
  });
  await lendHand(chain, ticket);
}
