import { didYouMean } from '../../definition/values.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteText } from '../../engine/quote.ts';
import { Refusal } from '../refusal.ts';

export const words = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

/** DuckDB's functions whose result depends on their arguments alone, and that read no file or setting. */
export const PURE_FUNCTIONS = words(`
  + - * / // % ** ^ & | ~ << >> || ~~ !~~ ~~* !~~* ^@ ->>
  atan2 bit_count factorial gcd isfinite isinf isnan lcm pi round_even xor
  if nullif
  ascii bit_length char_length character_length contains ends_with format ilike_escape instr lcase len length levenshtein
  like_escape lower ltrim md5 not_ilike_escape not_like_escape overlay position prefix printf regexp_escape
  regexp_full_match regexp_matches regexp_split_to_array replace reverse rtrim sha1 split_part starts_with str_split
  string_split strlen strpos suffix to_base translate trim ucase unicode upper
  date_diff day dayname dayofmonth dayofyear epoch epoch_ms hour isodow isoyear last_day make_date make_time make_timestamp
  minute month monthname quarter second strftime strptime time_bucket to_centuries to_days to_decades to_hours
  to_microseconds to_millennia to_milliseconds to_minutes to_months to_quarters to_seconds to_weeks to_years try_strptime
  week year
  array_extract array_length flatten list_element list_extract list_max list_min list_reverse list_slice list_value
  row struct_extract struct_insert struct_pack
  json_array_length json_extract json_extract_string json_keys json_valid`);

/** Harmless in a query that runs once; in a pipeline they would give a replay other rows. */
export const UNREPEATABLE_FUNCTIONS = words(`
  ago current_date current_localtime current_localtimestamp current_row_timestamp current_time current_timestamp gen_random_uuid
  get_current_time get_current_timestamp localtime localtimestamp now proctime rand rand_integer random today transaction_timestamp uuid uuid7
  uuidv4 uuidv7`);

export const UNNESTING_FUNCTIONS = words('unnest unlist generate_subscripts regexp_split_to_table');

const GOLDSKY_NAME = /^(_gs_|gs_solana_|evm_)/;

/** Reading the catalog is slow, so only names outside the lists come here. */
export async function kindOfFunction(engine: Engine, name: string): Promise<string | undefined> {
  const [found] = await engine.all<{ kind: string }>(
    `SELECT function_type AS kind FROM duckdb_functions() WHERE function_name = ${quoteText(name)} ORDER BY 1 LIMIT 1`,
  );
  return found?.kind;
}

export const unrepeatable = (name: string): Refusal =>
  new Refusal(
    `${name} is not allowed: it depends on the time or on chance, so a replay would give other rows.`,
    'Take times from block_timestamp, and keys from id.',
  );

export function unavailable(name: string, kind: string | undefined, known: readonly string[]): Refusal {
  const listing = 'See docs/functions.md for the functions that SQL can call.';
  if (GOLDSKY_NAME.test(name))
    return new Refusal(`Goldsky's function ${name} is not supported.`, didYouMean(name, known) ?? listing);
  if (kind) return new Refusal(`The function ${name} is not allowed.`, listing);
  return new Refusal(`There is no function ${name}.`, didYouMean(name, known) ?? listing);
}
