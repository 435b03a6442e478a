const ENVELOPE_BYTES = 128;
const MEMBER = String.raw`"(?:jsonrpc|id)":[\w."]+`;
const OPENING = new RegExp(String.raw`^\{((?:${MEMBER},)*)"result":(?=[[{])`);
const CLOSING = new RegExp(String.raw`(?<=[\]}])((?:,${MEMBER})*)\}[,\]]?\s*$`);
const BRACE = 0x7b;

/**
 * Cuts a reply into its results, each a list or an object, without parsing them. Answers null for a reply that has
 * anything else, such as an error, or is laid out in a rare way. A wrong cut leaves no JSON, and so is never misread.
 */
export function splitAnswers(body: Buffer): { id: number; result: Uint8Array }[] | null {
  const starts: number[] = [];
  // Hex has no "j", so this search runs at the speed of memory.
  for (let at = body.indexOf('jsonrpc'); at >= 0; at = body.indexOf('jsonrpc', at + 1)) {
    starts.push(body.lastIndexOf(BRACE, at));
  }
  if (starts[0] !== 0 && starts[0] !== 1) return null;
  const answers = starts.flatMap((start, index) => {
    const end = starts[index + 1] ?? body.length;
    const opening = OPENING.exec(body.toString('latin1', start, start + ENVELOPE_BYTES));
    const closing = CLOSING.exec(body.toString('latin1', Math.max(start, end - ENVELOPE_BYTES), end));
    const id = /"id":"?(\d+)"?(?:,|$)/.exec(`${opening?.[1]}${closing?.[1]}`)?.[1];
    if (!opening || !closing || !id) return [];
    return { id: Number(id), result: body.subarray(start + opening[0].length, end - closing[0].length) };
  });
  return answers.length === starts.length ? answers : null;
}
