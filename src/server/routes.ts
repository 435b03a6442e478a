export const API_ROOT = '/api/v1';

/** Each operation's method and path. The command line loads this and nothing else of the server. */
export const ROUTES = {
  serverStatus: ['GET', '/server'],
  stopServer: ['POST', '/server/stop'],
  listWorkers: ['GET', '/workers'],

  listPipelines: ['GET', '/pipelines'],
  applyPipeline: ['POST', '/pipelines'],
  validatePipeline: ['POST', '/pipelines/validate'],
  getPipeline: ['GET', '/pipelines/:name'],
  deletePipeline: ['DELETE', '/pipelines/:name'],
  pipelineStatus: ['GET', '/pipelines/:name/status'],
  pipelineState: ['GET', '/pipelines/:name/state'],
  pipelineLogs: ['GET', '/pipelines/:name/logs'],
  inspectPipeline: ['GET', '/pipelines/:name/inspect'],
  pausePipeline: ['PUT', '/pipelines/:name/pause'],
  resumePipeline: ['PUT', '/pipelines/:name/resume'],
  restartPipeline: ['PUT', '/pipelines/:name/restart'],
  stopPipeline: ['PUT', '/pipelines/:name/stop'],
  cancelUpdate: ['POST', '/pipelines/:name/cancel-update'],
  startAudit: ['POST', '/pipelines/:name/audit'],
  auditStatus: ['GET', '/pipelines/:name/audit'],
  cancelAudit: ['DELETE', '/pipelines/:name/audit'],
  listSnapshots: ['GET', '/pipelines/:name/snapshots'],
  createSnapshot: ['POST', '/pipelines/:name/snapshots'],

  listVersions: ['GET', '/pipelines/:name/versions'],
  pipelineGraph: ['GET', '/pipelines/:name/graph'],
  pipelineHistory: ['GET', '/pipelines/:name/history'],
  listSparklines: ['GET', '/sparklines'],

  pipelineText: ['GET', '/pipelines/:name/text'],
  draftParts: ['GET', '/drafts/parts'],
  draftKey: ['POST', '/drafts/key'],
  abiEvents: ['POST', '/drafts/events'],
  editDraft: ['POST', '/drafts/edit'],
  checkDraft: ['POST', '/drafts/check'],
  previewDraft: ['POST', '/drafts/preview'],
  deployDraft: ['POST', '/drafts/deploy'],

  listSetAside: ['GET', '/set-aside/:name'],
  replaySetAside: ['POST', '/set-aside/:name/replay'],

  listSecrets: ['GET', '/secrets'],
  listSecretKinds: ['GET', '/secrets/kinds'],
  createSecret: ['POST', '/secrets'],
  revealSecret: ['POST', '/secrets/:name/reveal'],
  testSecret: ['POST', '/secrets/:name/test'],
  updateSecret: ['PUT', '/secrets/:name'],
  deleteSecret: ['DELETE', '/secrets/:name'],

  listChains: ['GET', '/chains'],
  addChain: ['POST', '/chains'],
  updateChain: ['PUT', '/chains/:name'],
  removeChain: ['DELETE', '/chains/:name'],

  lakeContents: ['GET', '/lake'],
  lakeTables: ['GET', '/lake/tables'],
  queryLake: ['POST', '/lake/query'],

  startCheck: ['POST', '/checks'],
  awaitCheck: ['GET', '/checks/:id'],
  listChecks: ['GET', '/checks'],

  listTokens: ['GET', '/tokens'],
  createToken: ['POST', '/tokens'],
  revokeToken: ['DELETE', '/tokens/:name'],

  createSignInCode: ['POST', '/session/code'],
  signIn: ['POST', '/session'],
  getSession: ['GET', '/session'],
  signOut: ['DELETE', '/session'],

  listSettings: ['GET', '/settings'],
  setSetting: ['PUT', '/settings/:name'],

  listRecipients: ['GET', '/alerts/recipients'],
  addRecipient: ['POST', '/alerts/recipients'],
  removeRecipient: ['DELETE', '/alerts/recipients'],
  listAlerts: ['GET', '/alerts'],
  tryAlerts: ['POST', '/alerts/test'],
} as const;

export type OperationName = keyof typeof ROUTES;

const READING: readonly OperationName[] = [
  'validatePipeline',

  'queryLake',
  'createSignInCode',
  'signIn',
  'signOut',
];

/** Whether a read-only token may call it. */
export const onlyReads = (name: OperationName): boolean => ROUTES[name][0] === 'GET' || READING.includes(name);

/** These need only the home folder, so the command line can do them itself when no server is running. */
export const needsNoServer = (name: OperationName): boolean =>
  name === 'listChecks' || /^\/(set-aside|secrets|chains|tokens|settings|alerts)/.test(ROUTES[name][1]);

/** Input that is not in the path goes in the query for these methods, and in a JSON body for the others. */
export const takesQuery = (method: string): boolean => method === 'GET' || method === 'DELETE';

/** How an operation is asked for. `path` has the query. */
export function requestOf(name: OperationName, input: object): { method: string; path: string; body?: string } {
  const [method, route] = ROUTES[name];
  const given = input as Record<string, unknown>;
  const rest = Object.entries(given).filter(([key, value]) => value !== undefined && !route.includes(`:${key}`));
  const path = API_ROOT + route.replace(/:(\w+)/g, (_, key: string) => encodeURIComponent(String(given[key])));
  if (!takesQuery(method)) return { method, path, body: JSON.stringify(Object.fromEntries(rest)) };
  return { method, path: rest.length > 0 ? `${path}?${new URLSearchParams(rest as [string, string][])}` : path };
}

export interface ErrorBody {
  error: {
    message: string;
    hint?: string | undefined;
    /** What is wrong in a definition, with the keys that lead to it. */
    problems?: unknown;
  };
}
