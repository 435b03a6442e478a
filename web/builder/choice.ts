import { useState } from 'react';
import type { Bench } from './context.ts';
import type { Draft } from './draft.ts';
import { idOf, type NodeName, nameOf } from './types.ts';

interface Choice {
  chosen?: NodeName | undefined;
  /** It stays the same through a rename, so that the form keeps the focus. */
  formKey?: string | undefined;
}

/** The chosen node, and the edits that change which it is. */
export function useChoice(
  draft: Draft,
  focusForm: () => void,
): Choice & Pick<Bench, 'select' | 'add' | 'rename' | 'remove'> {
  const [choice, setChoice] = useState<Choice>({});
  const select: Bench['select'] = (node) => setChoice(node ? { chosen: nameOf(node), formKey: idOf(node) } : {});
  const follow = (from: NodeName, name: string): void =>
    setChoice((now) => (now.chosen && idOf(now.chosen) === idOf(from) ? { ...now, chosen: { ...from, name } } : now));
  return {
    ...choice,
    select,
    async add(nodes) {
      await draft.edit(...nodes.map(({ node, fields }) => ({ kind: 'add' as const, node, fields: { ...fields } })));
      select(nodes[0]?.node);
      focusForm();
    },
    async rename(given, to) {
      const node = nameOf(given);
      follow(node, to);
      await draft.edit({ kind: 'rename', node, to });
      const { outline, pending } = draft.state.get();
      const isRefused = pending.length === 0 && outline?.nodes.some((other) => idOf(other) === idOf(node));
      if (isRefused) follow({ ...node, name: to }, node.name);
      return isRefused ? node.name : to;
    },
    remove(node) {
      void draft.edit({ kind: 'remove', node: nameOf(node) });
      select(undefined);
      focusForm();
    },
  };
}
