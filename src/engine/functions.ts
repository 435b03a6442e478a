import {
  type DuckDBConnection,
  DuckDBScalarFunction,
  type DuckDBType,
  type DuckDBValue,
  VARCHAR,
} from '@duckdb/node-api';
import { castWhole, type Rounding, tryCastWhole, wholeNumber, wideArithmetic } from './numbers.ts';

/** A function in JavaScript, for what DuckDB's SQL cannot do. It runs on the main thread, a row at a time. */
export interface ScriptFunction {
  /** Starts with `HIDDEN_PREFIX`, so that users cannot call it. */
  name: string;
  /** By default, text for each parameter of `compute`. */
  parameters?: readonly DuckDBType[];
  /** By default, text. */
  returns?: DuckDBType;
  /** A NULL argument gives NULL without a call. A throw fails the query as an Invalid Input Error. */
  compute(...values: never[]): DuckDBValue;
}

export function register(connection: DuckDBConnection, script: ScriptFunction): void {
  const { name, compute, parameters = Array.from({ length: compute.length }, () => VARCHAR) } = script;
  connection.registerScalarFunction(
    DuckDBScalarFunction.create({
      name,
      parameterTypes: parameters,
      returnType: script.returns ?? VARCHAR,
      mainFunction(_info, input, output) {
        input.visitRows((values, row) => {
          output.setItem(row, values.includes(null) ? null : compute(...(values as never[])));
        });
        output.flush();
      },
    }),
  );
}

/** Installs the functions that dataset views and rewritten queries call. */
export async function installFunctions(connection: DuckDBConnection): Promise<void> {
  const onText = (name: string, compute: (...values: string[]) => string | null) =>
    register(connection, { name, compute });
  // DuckDB may try a condition on a row that the dataset leaves out, so data that is not one word must not fail.
  onText('_cm_hex_digits', (hex) => (hex.length > 2 && hex.length <= 66 ? BigInt(hex).toString() : null));
  onText('_cm_arithmetic', wideArithmetic);
  onText('_cm_cast_whole', castWhole);
  onText('_cm_try_cast_whole', tryCastWhole);
  onText('_cm_bound', (text, rounding, scale) => String(wholeNumber(text, rounding as Rounding, Number(scale))));
  await connection.run(`
    -- Together these make every division by zero NULL.
    SET GLOBAL ieee_floating_point_ops = false;
    SET GLOBAL error_on_division_by_zero = false;
    -- Nearly every amount fits 128 bits, and so never leaves DuckDB.
    CREATE MACRO _cm_hex_to_wide(hex) AS coalesce(TRY_CAST(hex AS UHUGEINT)::BIGNUM, _cm_hex_digits(hex)::BIGNUM);
    CREATE MACRO _cm_split_index(whole, separator, place) AS
      string_split(nullif(whole, ''), separator)[greatest(place + 1, 0)]`);
}

const DECIMAL_TEXT = `CREATE MACRO _cm_decimal_text(units, scale) AS invoke(lambda _cm_digits: CASE WHEN scale = 0 THEN _cm_digits
  ELSE if(strlen(ltrim(_cm_digits, '-')) > scale, left(_cm_digits, -scale), if(_cm_digits ^@ '-', '-0', '0'))
    || '.' || lpad(ltrim(right(_cm_digits, scale), '-'), scale, '0') END, units::VARCHAR)`;

/** Installs what few pipelines call once a query does, since that takes milliseconds of each start. */
export function installerOn(connection: DuckDBConnection): (sql: string) => Promise<unknown> | undefined {
  let installed: Promise<unknown> | undefined;
  return (sql) => {
    if (sql.includes('_cm_decimal_text')) installed ??= connection.run(DECIMAL_TEXT);
    return installed;
  };
}
