// opensearch=http://127.0.0.1:9200, against bulk requests of the sink's size, two at a time.
import { COLUMNS, inChunks } from '../rig.mjs';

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
    async bare(index, rows) {
      const fields = COLUMNS.map((name) => [name, { type: isNumber(name) ? 'long' : 'keyword' }]);
      await call('PUT', index, { mappings: { properties: Object.fromEntries(fields) } });
      const bodies = inChunks(rows, 7000).map((chunk) => Buffer.from(chunk.map(linesOf).join('')));
      const sendAll = async () => {
        while (bodies.length > 0) await call('POST', `${index}/_bulk?filter_path=errors`, bodies.shift());
      };
      return () => Promise.all([sendAll(), sendAll()]);
    },
    async *read(index) {
      await call('POST', `${index}/_refresh`);
      let page = await call('POST', `${index}/_search?scroll=1m`, { size: 10_000, sort: ['_doc'] });
      while (page.hits.hits.length > 0) {
        for (const { _source } of page.hits.hits) yield COLUMNS.map((name) => _source[name]);
        page = await call('POST', '_search/scroll', { scroll: '1m', scroll_id: page._scroll_id });
      }
    },
    remove: (index) => call('DELETE', index),
  };
}
