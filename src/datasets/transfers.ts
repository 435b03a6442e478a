import {
  BLOCK_HASH,
  BLOCK_NUMBER,
  computedText,
  type Dataset,
  type DatasetColumn,
  long,
  text,
  wideFromHex,
} from './dataset.ts';
import { ADDRESS, LOG_ID, logs, OVER_LOGS } from './logs.ts';
import { type Tail, tailAt } from './tails.ts';

const TRANSFER = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';
const TRANSFER_SINGLE = '0xc3d58168c5ae7397731d063d5bbf3d657854427343f4c083240f7aacaa2d0f62';
const TRANSFER_BATCH = '0x4a39dc06d4c0dbc64b70af90fd698a233a518aa5d07e595d983b8c0526c8f7fb';

export const PLACE = [
  BLOCK_NUMBER,
  long('block_timestamp'),
  BLOCK_HASH,
  text('transaction_hash'),
  long('transaction_index'),
  long('log_index'),
];

/** The low 20 bytes, whatever the padding holds. */
const addressIn = (name: string, topic: number): DatasetColumn =>
  computedText(name, `'0x' || substr(topic${topic}, 27)`, { addressInTopic: topic });

const [IDS, AMOUNTS] = [tailAt('data', 2, 2, 64), tailAt('data', 2, 66, 64)];
const wordsOf = ({ digits }: Tail): string => `regexp_extract_all(${digits}, '.{64}')`;
const FOUR_TOPICS = 'strlen(topic3) = 66';

/** ERC-20 and ERC-721 share a topic. The second has a fourth topic in place of the word of data. */
const FITS = {
  erc20: `topic0 = '${TRANSFER}' AND topic2 IS NOT NULL AND topic3 IS NULL AND strlen(data) = 66`,
  erc721: `topic0 = '${TRANSFER}' AND ${FOUR_TOPICS} AND data = '0x'`,
  erc1155: `${FOUR_TOPICS} AND strlen(data) >= 130 AND (topic0 = '${TRANSFER_SINGLE}'
    OR topic0 = '${TRANSFER_BATCH}' AND ${IDS.length} = ${AMOUNTS.length} AND ${IDS.fits} AND ${AMOUNTS.fits})`,
};

export const erc20Transfers: Dataset = {
  ...OVER_LOGS,
  name: 'erc20_transfers',
  aliases: [],
  logFilter: { addresses: null, topics: [[TRANSFER]] },
  where: FITS.erc20,
  columns: [
    LOG_ID,
    addressIn('sender', 1),
    addressIn('recipient', 2),
    wideFromHex('amount', 'data'),
    ADDRESS,
    ...PLACE,
  ],
};

export const erc721Transfers: Dataset = {
  ...erc20Transfers,
  name: 'erc721_transfers',
  where: FITS.erc721,
  columns: [
    LOG_ID,
    addressIn('from_address', 1),
    addressIn('to_address', 2),
    wideFromHex('token_id', 'topic3'),
    ADDRESS,
    ...PLACE,
  ],
};

const eachItem = (batch: string, single: string): string =>
  `unnest(CASE WHEN topic0 = '${TRANSFER_BATCH}' THEN ${batch} ELSE [${single}] END)`;

export const erc1155Transfers: Dataset = {
  ...OVER_LOGS,
  name: 'erc1155_transfers',
  aliases: [],
  logFilter: { addresses: null, topics: [[TRANSFER_BATCH, TRANSFER_SINGLE]] },
  where: FITS.erc1155,
  items: [
    `${eachItem(`range(${IDS.length})`, 'NULL')} AS item`,
    `'0x' || ${eachItem(wordsOf(IDS), 'substr(data, 3, 64)')} AS id_word`,
    `'0x' || ${eachItem(wordsOf(AMOUNTS), 'substr(data, 67, 64)')} AS amount_word`,
  ],
  columns: [
    computedText('id', `concat_ws('_', ${LOG_ID.sql}, item)`),
    ADDRESS,
    addressIn('sender', 2),
    addressIn('recipient', 3),
    wideFromHex('token_id', 'id_word'),
    wideFromHex('amount', 'amount_word'),
    ...PLACE,
  ],
  place: { ...OVER_LOGS.place, item: `${OVER_LOGS.place.item} + coalesce(item, 0)` },
};

/** The logs that have a transfer's topic and fit none of its layouts, so that none is lost unseen. */
export const malformedTransfers: Dataset = {
  ...logs,
  name: 'malformed_transfers',
  aliases: [],
  logFilter: { addresses: null, topics: [[TRANSFER_BATCH, TRANSFER_SINGLE, TRANSFER]] },
  where: `topic0 IN ('${TRANSFER}', '${TRANSFER_SINGLE}', '${TRANSFER_BATCH}')
    AND (${Object.values(FITS).join(' OR ')}) IS NOT TRUE`,
};
