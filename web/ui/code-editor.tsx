import '../styles/editor.css';
import { autocompletion, closeBrackets } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { bracketMatching, syntaxHighlighting } from '@codemirror/language';
import { Annotation, Compartment, EditorState, type Extension, Prec } from '@codemirror/state';
import { EditorView, keymap, lineNumbers, placeholder as showPlaceholder } from '@codemirror/view';
import { classHighlighter } from '@lezer/highlight';
import { type Ref, useEffect, useEffectEvent, useImperativeHandle, useLayoutEffect, useRef } from 'react';
import { classes } from './format.ts';

const changing = new Compartment();
const fromProps = Annotation.define<true>();

// Tab is left to move the focus.
const BASICS = [
  EditorView.cspNonce.of(document.querySelector<HTMLMetaElement>('meta[name=csp-nonce]')?.content ?? ''),
  lineNumbers(),
  history(),
  bracketMatching(),
  closeBrackets(),
  autocompletion({ icons: false }),
  syntaxHighlighting(classHighlighter),
  keymap.of([...defaultKeymap, ...historyKeymap]),
];

interface CodeEditorProps {
  label: string;
  value: string;
  /** Without it, the text is read-only. */
  onChange?(value: string): void;
  /** For Ctrl+Enter or Cmd+Enter. */
  onRun?(): void;
  /** A language, a linter. The editor is configured anew whenever this is another object. */
  extensions?: Extension;
  placeholder?: string;
  className?: string;
  ref?: Ref<EditorView>;
}

export function CodeEditor(props: CodeEditorProps) {
  const { label, value, onChange, onRun, extensions, placeholder, className, ref } = props;
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const readOnly = !onChange;
  const changed = useEffectEvent((text: string) => onChange?.(text));
  const run = useEffectEvent(() => {
    onRun?.();
    return Boolean(onRun);
  });

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: parent.current as HTMLElement,
      extensions: [
        BASICS,
        changing.of([]),
        Prec.high(keymap.of([{ key: 'Mod-Enter', run: () => run() }])),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((one) => one.annotation(fromProps))) changed(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);
  useImperativeHandle(ref, () => view.current as EditorView, []);

  useLayoutEffect(() => {
    const editor = view.current as EditorView;
    if (editor.state.doc.toString() === value) return;
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert: value },
      annotations: fromProps.of(true),
    });
  }, [value]);

  useEffect(() => {
    view.current?.dispatch({
      effects: changing.reconfigure([
        extensions ?? [],
        placeholder ? showPlaceholder(placeholder) : [],
        EditorState.readOnly.of(readOnly),
        EditorView.contentAttributes.of({ 'aria-label': label }),
      ]),
    });
  }, [extensions, placeholder, readOnly, label]);

  return <div ref={parent} className={classes('editor', className)} />;
}
