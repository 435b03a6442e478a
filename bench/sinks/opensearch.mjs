// opensearch=http://127.0.0.1:9200, against bulk requests of the sink's size, two at a time.
import pLimit from 'p-limit';
import { COLUMNS, inChunks } from '../rig.mjs';

export const RUNS = 1;
export const BLOCKS = 1000;
export const SERVER = `import { startOpenSearch } from './opensearch.ts';
  const { port, close } = await startOpenSearch();
  const address = 'http://127.0.0.1:' + port`;

const isNumber = (name) => name.startsWith('block_');

export function open({ address }) {
  async function call(method, path, given) {
    const body = Buffer.isBuffer(given) ? given : given && JSON.stringify(given);
    const response = await fetch(`${address}/${path}`, {
      method,
      body,
      headers: { 'content-type': 'application/json' },
    });
    if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
    return response.json();
  }

  function linesOf(row) {
    const fields = COLUMNS.map((name, at) => [name, isNumber(name) ? Number(row[at]) : `${row[at]}`]);
    return `{"index":{"_id":"${row[0]}"}}\n${JSON.stringify(Object.fromEntries(fields))}\n`;
  }

  return {
    keys: (index) => ({ type: 'opensearch', secret_name: 'OUT', index }),
    secret: address,
    bare(rows) {
      const fields = COLUMNS.map((name) => [name, { type: isNumber(name) ? 'long' : 'keyword' }]);
      const bodies = inChunks(rows, 7000).map((chunk) => Buffer.from(chunk.map(linesOf).join('')));
      return async (index) => {
        await call('PUT', index, { mappings: { properties: Object.fromEntries(fields) } });
        return () => pLimit(2).map(bodies, (body) => call('POST', `${index}/_bulk?filter_path=errors`, body));
      };
    },
    async *read(index) {
      await call('POST', `${index}/_refresh`);
      let page = await call('POST', `${index}/_search?scroll=1m`, { size: 10_000, sort: ['_doc'] });
      while (page.hits.hits.length > 0) {
        yield page.hits.hits.map(({ _source }) => COLUMNS.map((name) => _source[name]).join());
        page = await call('POST', '_search/scroll', { scroll: '1m', scroll_id: page._scroll_id });
      }
    },
    remove: (index) => call('DELETE', index),
  };
}
