import { yaml } from '@codemirror/lang-yaml';
import { unifiedMergeView } from '@codemirror/merge';
import { useMemo, useState } from 'react';
import { stringify } from 'yaml';
import type { OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { LIVE_MS, type View } from '../pipelines/standing.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge } from '../ui/badge.tsx';
import { CopyButton } from '../ui/button.tsx';
import { CodeEditor } from '../ui/code-editor.tsx';
import { Select } from '../ui/field.tsx';
import { Card } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';

const NONE = 0;

/** The number and the status are no part of what a version does, and would only clutter a diff. */
const asYaml = ({ version: _, status: __, ...file }: OutputOf<'getPipeline'>): string =>
  stringify(file, { lineWidth: 0 }).trimEnd();

function Text({ label, text, original }: { label: string; text: string; original?: string }) {
  const extensions = useMemo(
    () => [
      yaml(),
      original === undefined
        ? []
        : unifiedMergeView({ original, mergeControls: false, collapseUnchanged: { margin: 6, minSize: 12 } }),
    ],
    [original],
  );
  // A diff is worked out from the text that the editor has when it is configured, so each gets a new editor.
  return (
    <CodeEditor
      key={`${original}\n${text}`}
      className="version-text"
      label={label}
      value={text}
      extensions={extensions}
    />
  );
}

function Version({ name, version, others }: { name: string; version: number; others: number[] }) {
  const [base, setBase] = useState(others.find((one) => one < version) ?? NONE);
  const file = useOperation('getPipeline', { name, version });
  const baseFile = useOperation('getPipeline', { name, version: base === NONE ? version : base });
  const actions = (
    <>
      {others.length > 0 && (
        <Select aria-label="Compare with" value={base} onChange={(event) => setBase(Number(event.target.value))}>
          <option value={NONE}>No comparison</option>
          {others.map((one) => (
            <option key={one} value={one}>
              Compared with version {one}
            </option>
          ))}
        </Select>
      )}
      {file.data && <CopyButton label="Copy as YAML" text={`${asYaml(file.data)}\n`} />}
    </>
  );
  return (
    <Card flush title={`Version ${version}`} actions={actions}>
      <Loaded query={file}>
        {(data) => (
          <Loaded query={baseFile}>
            {(old) => (
              <Text
                label={`Version ${version} as YAML`}
                text={asYaml(data)}
                original={base === NONE ? undefined : asYaml(old)}
              />
            )}
          </Loaded>
        )}
      </Loaded>
    </Card>
  );
}

export default function Versions({ view: { name, version: present } }: { view: View }) {
  const [chosen = present, choose] = useState<number>();
  const versions = useOperation('listVersions', { name }, { everyMs: LIVE_MS });
  return (
    <Loaded query={versions}>
      {(all) => (
        <div className="versions">
          <nav className="card" aria-label="Versions">
            {all.map(({ version, created_at }) => (
              <button key={version} type="button" aria-current={version === chosen} onClick={() => choose(version)}>
                <strong>Version {version}</strong>
                {version === present && <Badge tone="success">Present</Badge>}
                <Ago at={created_at} />
              </button>
            ))}
          </nav>
          <Version
            key={chosen}
            name={name}
            version={chosen}
            others={all.flatMap(({ version }) => (version === chosen ? [] : version))}
          />
        </div>
      )}
    </Loaded>
  );
}
