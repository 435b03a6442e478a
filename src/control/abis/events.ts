import type { Entry } from '../../transforms/abi/abi.ts';
import { declarationOf } from '../../transforms/abi/event-source.ts';

/** `OrderFilled` becomes `order_filled`. */
const snakeCase = (name: string): string =>
  name
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\$/g, '_')
    .toLowerCase()
    .slice(0, 40);

/** Each event as a source declares it, by a name that suits a table. */
export function declaredEvents(events: Iterable<Entry>): Map<string, string> {
  const declared = new Map<string, string>();
  for (const event of events) {
    let name = snakeCase(event.name);
    for (let count = 2; declared.has(name); count++) name = `${snakeCase(event.name)}_${count}`;
    declared.set(name, declarationOf(event));
  }
  return declared;
}
