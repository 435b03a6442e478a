import type { Engine } from '../engine/engine.ts';
import { quoteText } from '../engine/quote.ts';
import { didYouMean, Refusal } from './refusal.ts';

export const words = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

/** DuckDB's functions whose result depends on their arguments alone, and that read no file or setting. */
export const PURE_FUNCTIONS = words(`
  + - * / // % ** ^ & | ~ << >> || ~~ !~~ ~~* !~~* ^@ ->>
  abs acos asin atan atan2 bit_count cbrt ceil ceiling cos degrees exp floor gcd greatest isfinite isinf isnan lcm least
  ln log log10 log2 mod pi pow power radians round round_even sign sin sqrt tan trunc xor
  if nullif typeof
  ascii base64 bin bit_length char_length character_length chr concat concat_ws contains decode encode ends_with format
  from_base64 from_hex hex ilike_escape instr lcase left len length levenshtein like_escape lower lpad ltrim md5
  not_ilike_escape not_like_escape octet_length overlay position prefix printf regexp_escape regexp_extract
  regexp_extract_all regexp_full_match regexp_matches regexp_replace regexp_split_to_array repeat replace reverse right
  rpad rtrim sha1 sha256 split split_part starts_with str_split string_split string_split_regex string_to_array strlen
  strpos substr substring suffix to_base to_base64 to_hex translate trim ucase unhex unicode upper url_decode url_encode
  age date_add date_diff date_part date_sub date_trunc datediff datepart datetrunc day dayname dayofmonth dayofweek
  dayofyear epoch epoch_ms epoch_ns epoch_us hour isodow isoyear last_day make_date make_time make_timestamp
  make_timestamp_ms microsecond millisecond minute month monthname quarter second strftime strptime time_bucket timezone
  to_centuries to_days to_decades to_hours to_microseconds to_millennia to_milliseconds to_minutes to_months to_quarters
  to_seconds to_weeks to_years try_strptime week weekday weekofyear year yearweek
  array_concat array_contains array_extract array_length array_position array_slice array_to_string flatten
  generate_series list_append list_concat list_contains list_element list_extract list_has_all list_has_any list_max
  list_min list_position list_prepend list_reverse list_slice list_sort list_value range
  row struct_extract struct_insert struct_pack
  json json_array json_array_length json_contains json_exists json_extract json_extract_string json_keys json_object
  json_type json_valid json_value to_json`);

/** Harmless in a query that runs once; in a pipeline they would give a replay other rows. */
export const UNREPEATABLE_FUNCTIONS = words(`
  ago current_date current_localtime current_localtimestamp current_time current_timestamp gen_random_uuid
  get_current_time get_current_timestamp localtime localtimestamp now random today transaction_timestamp uuid uuid7
  uuidv4 uuidv7`);

export const UNNESTING_FUNCTIONS = words('unnest unlist generate_subscripts regexp_split_to_table');

const GOLDSKY_PREFIX = /^(_gs_|gs_solana_|[ui]256_)/;
const GOLDSKY_FUNCTIONS = words(`
  array_enumerate array_filter array_filter_first array_filter_in array_struct_field date_format dynamic_table_check
  evm_decode_log evm_log_decode fetch_abi is_json json_query json_string parse_json reverse_bytes32 to_i256 to_int64
  to_large_list to_u256 try_parse_json xxhash zip_arrays`);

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
  if (GOLDSKY_PREFIX.test(name) || GOLDSKY_FUNCTIONS.has(name)) {
    return new Refusal(
      `Goldsky's function ${name} is not supported yet.`,
      'See docs/sql.md for the functions that are.',
    );
  }
  const listing = 'See docs/sql.md for the functions that SQL can call.';
  if (kind) return new Refusal(`The function ${name} is not allowed.`, listing);
  return new Refusal(`There is no function ${name}.`, didYouMean(name, known, listing));
}
