import { shortened } from '../../base/text.ts';
import type { DatasetColumn } from '../../datasets/dataset.ts';
import { locationOf, Refusal } from '../refusal.ts';
import { argumentsOf, childrenOf, type Expression, isCallOf } from '../syntax/tree.ts';
import type { Pushdown } from './pushdown.ts';

/** The form of every value of some column. */
interface Shape {
  noun: string;
  digits: number;
  /** Several, joined by commas. */
  isList: boolean;
}

const ADDRESS: Shape = { noun: 'address', digits: 40, isList: false };
const TOPIC: Shape = { noun: 'topic', digits: 64, isList: false };
const TOPICS: Shape = { ...TOPIC, isList: true };

const EQUALITIES = ['COMPARE_EQUAL', 'COMPARE_NOTEQUAL', 'COMPARE_DISTINCT_FROM', 'COMPARE_NOT_DISTINCT_FROM'];
const SHOWN_CHARACTERS = 140;

function shapeOf(column: DatasetColumn | undefined): Shape | undefined {
  if (!column) return undefined;
  const { isAddress, meaning } = column;
  if (meaning === 'topics') return TOPICS;
  return meaning === 'address' || typeof meaning === 'object' || isAddress ? ADDRESS : undefined;
}

/** Why no value equals, or as a LIKE pattern matches, this lowercase text. */
function faultIn(text: string, { digits, isList }: Shape, isPattern: boolean): string | undefined {
  const stray = [...text].find(
    (letter) => !/[0-9a-fx]/.test(letter) && !(isList && letter === ',') && !(isPattern && '%_'.includes(letter)),
  );
  if (stray) return `${JSON.stringify(stray)} is not a hex digit`;
  const pieces = text.split('%');
  for (const [place, piece] of pieces.entries()) {
    const parts = piece.split(',');
    for (const [index, part] of parts.entries()) {
      // Next to a %, any of a value may be left out. A _ may stand for a comma, so nothing follows from the length.
      const isOpenBefore = index === 0 && place > 0 && !part.startsWith('0x');
      const isOpenAfter = index === parts.length - 1 && place < pieces.length - 1;
      const fault = isList && part.includes('_') ? undefined : faultInPart(part, digits, isOpenBefore, isOpenAfter);
      if (fault) return fault;
    }
  }
  return undefined;
}

function faultInPart(part: string, digits: number, isOpenBefore: boolean, isOpenAfter: boolean): string | undefined {
  const start = (isOpenBefore ? /^([0_]?x|_{1,2})?/ : /^[0_][x_]|^[0_]?$/).exec(part)?.[0];
  if (start === undefined) return 'it does not start with 0x';
  const rest = part.slice(start.length);
  if (rest.includes('x')) return '"x" is not a hex digit';
  const fits = rest.length === digits || (rest.length < digits && (isOpenBefore || isOpenAfter));
  return fits ? undefined : `it has ${rest.length} hex digits`;
}

/** What a node compares for equality, or with a pattern: pairs of a subject and its candidates. */
function comparedIn(node: Expression): [subject: Expression, candidates: Expression[]][] {
  if (node.class === 'COMPARISON' && EQUALITIES.includes(node.type)) {
    return [
      [node.left, [node.right]],
      [node.right, [node.left]],
    ];
  }
  const isIn = node.type === 'COMPARE_IN' || node.type === 'COMPARE_NOT_IN';
  const [subject, ...rest] = isIn
    ? childrenOf(node)
    : isCallOf(node, '~~', '!~~', '~~*', '!~~*')
      ? argumentsOf(node)
      : [];
  return subject ? [[subject, rest]] : [];
}

/** Rewriting gives a call a new node, which has no place in the text. Its constants keep theirs. */
const firstLocated = (node: Expression): Expression | undefined =>
  locationOf(node) === undefined ? childrenOf(node).map(firstLocated).find(Boolean) : node;

/** Refuses a rewritten filter that compares an address or a topic with a constant that none can be. */
export async function refuseMalformed(node: Expression, reader: Pushdown): Promise<void> {
  for (const [subject, candidates] of comparedIn(node)) {
    const column = reader.columnOf(subject);
    const shape = (await reader.topicPosition(subject)) === undefined ? shapeOf(column) : TOPIC;
    if (!shape) continue;
    // Filters test for a missing value with '', but no log lacks an address: there it is a value left unset.
    const needsValue = column?.meaning === 'address' && (node.type === 'COMPARE_EQUAL' || node.type === 'COMPARE_IN');
    for (const candidate of candidates) {
      const known = await reader.fold(candidate);
      if (known?.type !== 'VARCHAR' || (known.text === '' && !needsValue)) continue;
      const fault = faultIn(known.text.toLowerCase(), shape, node.class === 'FUNCTION');
      if (!fault) continue;
      const shown = shortened(known.text, SHOWN_CHARACTERS);
      const padding = shape === ADDRESS ? '' : ' An address in a topic has 24 zeros before its digits.';
      throw new Refusal(
        `No ${shape.noun} can match '${shown}': ${fault}.`,
        `Write each ${shape.noun} as 0x and ${shape.digits} hex digits.${padding}`,
        firstLocated(candidate),
      );
    }
  }
  for (const child of childrenOf(node)) await refuseMalformed(child, reader);
}
