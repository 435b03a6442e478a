import './builder.css';
import './dialogs.css';
import { useQuery } from '@tanstack/react-query';
import { Lock } from 'lucide-react';
import { Route } from 'wouter';
import { call } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { LinkButton } from '../ui/button.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, ErrorNotice, Loading } from '../ui/states.tsx';
import { blankText } from './starters.ts';
import { Workbench } from './workbench.tsx';

/** How often it looks whether someone else has changed the pipeline. */
const BASE_MS = 10_000;

async function baseOf(pipeline: string | undefined): Promise<string> {
  if (pipeline) return (await call('pipelineText', { name: pipeline })).text;
  return blankText((await call('listPipelines', {})).map(({ name }) => name));
}

function Opened({ pipeline }: { pipeline: string | undefined }) {
  const parts = useOperation('draftParts', {});
  const key = useOperation('draftKey', {});
  // A draft must not begin from a text that an earlier visit read.
  const base = useQuery({
    queryKey: ['base', pipeline],
    queryFn: () => baseOf(pipeline),
    gcTime: 0,
    refetchInterval: BASE_MS,
  });
  const isReadOnly = useReadOnly();
  if (parts.data && base.data && key.data && !isReadOnly)
    return <Workbench pipeline={pipeline} base={base.data} parts={parts.data} draftKey={key.data.key} />;
  const failed = [base, parts, key].find(({ error }) => error);
  const reading = pipeline && <LinkButton href={`~/pipelines/${pipeline}/versions`}>Read its YAML</LinkButton>;
  return (
    <Page title={pipeline ?? 'New pipeline'}>
      {isReadOnly ? (
        <Empty icon={Lock} title="Your access is read-only" actions={reading}>
          Sign in with a token that can write to build or change a pipeline.
        </Empty>
      ) : failed?.error ? (
        <ErrorNotice error={failed.error} retry={failed.refetch} />
      ) : (
        <Loading />
      )}
    </Page>
  );
}

export default function Builder() {
  return <Route path="/:name?">{({ name }) => <Opened key={name} pipeline={name} />}</Route>;
}
