import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { textOf } from '../../base/text.ts';
import type { Fields } from '../../definition/check-keys.ts';
import { DefinitionError, MAX_LISTED, type Problem } from '../../definition/problem.ts';
import { examine } from '../../definition/to-definition.ts';
import { asSecretName, variablesNamedIn, variablesOf } from '../../definition/variables.ts';
import { callService } from '../../lake/chain-service.ts';
import { type Application, type Applied, apply } from '../apply/apply.ts';
import { isPartial } from '../apply/merge.ts';
import { Declined } from '../declined.ts';
import type { Control } from '../lifecycle/requests.ts';
import type { NodePreview, Preview, Trial } from '../preview.ts';
import { masked, withCredentials } from '../secrets/masking.ts';
import { readSecret, readSecretsOf, secretUses } from '../secrets/secrets.ts';
import { keptVariables, takeVariables } from '../secrets/variables.ts';
import { keepText, underNamesOf } from './kept-text.ts';
import { graphOf, leadingTo } from './outline.ts';
import { type Draft, type NodeName, offsetOf, type PlacedProblem, placedAt, readDraft } from './reading.ts';
import { valueAt } from './splices.ts';
import { definitionOf, type Survey } from './survey.ts';
import { TrialProcess } from './trials.ts';

export interface Given {
  text: string;
  /** The pipeline that it was opened from, whose masked values, variables and ABIs it may use. */
  pipeline?: string | undefined;
  variables?: Record<string, string> | undefined;
}

interface Checked extends Omit<Survey, 'problems'> {
  problems: PlacedProblem[];
  /** Those that it names, and whether the pipeline has a value for each. */
  variables: { name: string; is_kept: boolean }[];
}

const SURVEY_MS_MAX = 20_000;
/** In the words of the builder's forms. */
const WAYS = { rebuild: 'go on from the beginning.', startLatest: "set Start at to latest in the source's form" };

/** What the builder does with a draft, beyond editing it. */
export class Drafts {
  readonly #control: Control;
  /** Apart, so that a slow preview holds up no check. */
  readonly #processes: Record<'surveys' | 'previews', TrialProcess>;

  constructor(control: Control) {
    const start = () =>
      new TrialProcess(async (name, method, given) => callService(await control.chains.get(name), method, given));
    this.#control = control;
    this.#processes = { surveys: start(), previews: start() };
  }

  async check(given: Given): Promise<Checked> {
    const { draft, data, variables } = await this.#open(given);
    const { problems, columns } = await this.#processes.surveys.run(SURVEY_MS_MAX, (calls) => calls.survey(data));
    const all = [
      ...draft.doubled,
      ...this.#nameProblems(data, given),
      ...problems,
      ...(await this.#secretProblems(data)),
    ];
    return {
      problems: all
        .slice(0, 5 * MAX_LISTED)
        .map((problem) => asShown(problem, data, draft.data))
        .map((problem) => placedAt(draft.text, offsetOf(draft, problem), problem))
        .sort((a, b) => a.at - b.at),
      columns,
      variables: variablesIn(data).map((name) => ({ name, is_kept: Object.hasOwn(variables, name) })),
    };
  }

  /** Needs only the node and what it reads to be sound. */
  async preview(
    given: Given,
    node: NodeName,
    trial: Trial,
    timeMs: number,
  ): Promise<Pick<Preview, 'blocks'> & NodePreview> {
    const { store } = this.#control;
    const opened = await this.#open(given);
    if (!graphOf(opened.data).some(({ section, name }) => section === node.section && name === node.name))
      throw new Declined('missing', `The draft has no node named ${node.name}.`, 'Choose another.');
    const data = leadingTo(opened.data, node);
    const ofTransforms = { ...definitionOf(data), sinks: [] };
    const [unset] = variablesOf(ofTransforms).filter(({ name }) => !Object.hasOwn(opened.variables, name));
    if (unset)
      throw new Declined(
        'missing',
        `The variable ${unset.name} has no value.`,
        "Give it one in the pipeline's settings.",
      );
    const secrets = { ...(await readSecretsOf(store, ofTransforms)), ...takeVariables(ofTransforms, opened.variables) };
    const scratch = join(store.home.server.scratch, `preview-${randomUUID()}`);
    const spec = { data, secrets, scratch, trial: { ...trial, nodes: [node.name] } };
    const { blocks, nodes } = await this.#processes.previews
      .run(timeMs, (calls) => calls.preview(spec))
      .finally(() => rm(scratch, { recursive: true, force: true }));
    // A sink may share its name with its input, and comes after it.
    const shown = nodes.at(-1);
    if (shown) return { blocks, ...shown };
    throw new Declined('missing', `${node.name} has no rows to show.`, 'A dynamic table has some only with a query.');
  }

  async deploy(
    given: Given,
    options: Pick<Application, 'status' | 'from_snapshot' | 'start_at' | 'dry_run' | 'force'>,
  ): Promise<Applied> {
    const { draft, data, variables } = await this.#open(given);
    const problems = [...draft.doubled, ...this.#nameProblems(data, given)];
    if (problems.length > 0 || isPartial(data))
      throw new DefinitionError([...problems, ...examine(data, { cwd: process.cwd() }).problems]);
    // The text is the whole truth, while `apply` keeps what a file leaves out.
    const unset = this.#control.supervisor.find(nameOf(data))?.definition.description && { description: null };
    const applied = await apply(this.#control, {
      ...options,
      ways: WAYS,
      definition: { ...unset, ...data },
      variables,
    });
    await keepText(this.#control.store, applied, draft);
    return applied;
  }

  close(): void {
    for (const one of Object.values(this.#processes)) one.close();
  }

  async #open({
    text,
    pipeline,
    variables,
  }: Given): Promise<{ draft: Draft; data: Fields; variables: Record<string, string> }> {
    const draft = readDraft(text);
    const kept = pipeline === undefined ? undefined : this.#control.supervisor.find(pipeline);
    if (!kept) return { draft, data: draft.data, variables: variables ?? {} };
    const data = withCredentials(draft.data, underNamesOf(draft.data, kept.data)) as Fields;
    const held = await keptVariables(this.#control.store, kept.name);
    const known = variablesIn(data).filter((name) => held[asSecretName(name)]);
    return {
      draft,
      data: kept.data.abis ? { abis: kept.data.abis, ...data } : data,
      variables: {
        ...Object.fromEntries(known.map((name) => [name, held[asSecretName(name)] as string])),
        ...variables,
      },
    };
  }

  /** A draft never replaces a pipeline that it was not opened from. */
  #nameProblems(data: Fields, { pipeline }: Given): Problem[] {
    const name = nameOf(data);
    if (name === pipeline || !this.#control.supervisor.find(name)) return [];
    const hint = 'Choose another name, or open that pipeline to change it.';
    return [{ path: ['name'], message: `a pipeline named ${name} exists already`, hint }];
  }

  async #secretProblems(data: Fields): Promise<Problem[]> {
    const { definition } = examine(data, { cwd: process.cwd() });
    const problems: Problem[] = [];
    for (const use of definition ? secretUses(definition) : []) {
      await readSecret(this.#control.store, use).catch((error: Error) => {
        problems.push({ path: use.path, message: error.message, hint: 'Choose another secret, or make one.' });
      });
    }
    return problems;
  }
}

/** A place in SQL is counted with its URLs as the draft has them. */
function asShown(problem: Problem, checked: Fields, shown: Fields): Problem {
  const { path, offset } = problem;
  const whole = valueAt(checked, path);
  if (offset === undefined || typeof whole !== 'string' || whole === valueAt(shown, path)) return problem;
  return { ...problem, offset: masked(whole.slice(0, offset), path.map(String)).length };
}

const nameOf = ({ name }: Fields): string => textOf(name).toLowerCase();

const variablesIn = ({ transforms, sinks }: Fields): string[] => [...new Set(variablesNamedIn({ transforms, sinks }))];
