import { type DuckDBConnection, DuckDBScalarFunction, VARCHAR } from '@duckdb/node-api';
import { castWhole, type Rounding, tryCastWhole, wholeNumber, wideArithmetic } from './numbers.ts';

/** Registers a JavaScript function over text. A NULL argument gives NULL; a throw fails the query with its message. */
export function registerTextFunction(
  connection: DuckDBConnection,
  name: string,
  compute: (...values: string[]) => string | null,
): void {
  connection.registerScalarFunction(
    DuckDBScalarFunction.create({
      name,
      parameterTypes: Array.from({ length: compute.length }, () => VARCHAR),
      returnType: VARCHAR,
      mainFunction(_info, input, output) {
        input.visitRows((values, row) => {
          output.setItem(row, values.includes(null) ? null : compute(...(values as string[])));
        });
        output.flush();
      },
    }),
  );
}

/** Installs the functions that dataset views and rewritten queries call. */
export async function installFunctions(connection: DuckDBConnection): Promise<void> {
  // DuckDB may try a condition on a row that the dataset leaves out, so data that is not one word must not fail.
  registerTextFunction(connection, '_cm_hex_digits', (hex) =>
    hex.length > 2 && hex.length <= 66 ? BigInt(hex).toString() : null,
  );
  registerTextFunction(connection, '_cm_arithmetic', wideArithmetic);
  registerTextFunction(connection, '_cm_cast_whole', castWhole);
  registerTextFunction(connection, '_cm_try_cast_whole', tryCastWhole);
  registerTextFunction(connection, '_cm_bound', (text, rounding) => String(wholeNumber(text, rounding as Rounding)));
  await connection.run(`
    -- Together these make every division by zero NULL.
    SET GLOBAL ieee_floating_point_ops = false;
    SET GLOBAL error_on_division_by_zero = false;
    -- Nearly every amount fits 128 bits, and so never leaves DuckDB.
    CREATE MACRO _cm_hex_to_wide(hex) AS coalesce(TRY_CAST(hex AS UHUGEINT)::BIGNUM, _cm_hex_digits(hex)::BIGNUM);
    CREATE MACRO _cm_split_index(whole, separator, place) AS
      string_split(nullif(whole, ''), separator)[greatest(place + 1, 0)]`);
}
