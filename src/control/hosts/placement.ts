import type { Exit } from '../lifecycle/lifecycle.ts';
import type { HostOptions } from './host.ts';
import type { Hosts } from './hosts.ts';

/** Where a server's pipelines run: in its own pool of processes, or in those of a cluster's workers. */
export interface Placement
  extends Pick<Hosts, 'run' | 'halt' | 'inspect' | 'rates' | 'audit' | 'pardon' | 'processOf' | 'close'> {
  /** Only where pipelines outlast their server. */
  workers?: {
    /** The ends of the runs that an earlier server has started, by pipeline. */
    rejoin(): Promise<Map<string, Promise<Exit>>>;
    nameOf(pipeline: string): string | null;
  };
}

export type PlacementListener = Pick<HostOptions, 'log' | 'onProgress'>;
