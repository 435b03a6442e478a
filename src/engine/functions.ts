import { type DuckDBConnection, DuckDBScalarFunction, VARCHAR } from '@duckdb/node-api';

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
  registerTextFunction(connection, '_cm_hex_digits', (hex) => BigInt(hex).toString());
  // Nearly every amount fits 128 bits, and so never leaves DuckDB.
  await connection.run(
    'CREATE MACRO _cm_hex_to_wide(hex) AS coalesce(TRY_CAST(hex AS UHUGEINT)::BIGNUM, _cm_hex_digits(hex)::BIGNUM)',
  );
}
