/** The ward of every pipeline that is under no suspicion. */
export const COMMON = '';

/** A pipeline whose process dies twice within this time is a suspect, even if it ran no query. */
const RELAPSE_MS = 600_000;
/** More suspects than this are split in two, and not each given a process. */
const ALONE_AT_ONCE_MAX = 4;

/** Which pipelines may share a process: only those of the same ward. */
export class Wards {
  readonly #wards = new Map<string, string>();
  readonly #lostAt = new Map<string, number>();

  of(name: string): string {
    return this.#wards.get(name) ?? COMMON;
  }

  /** Moves apart the pipelines that may have ended a process, and answers them. */
  separate(processId: number | undefined, residents: string[], querying: ReadonlySet<string>): string[] {
    const suspects = this.#suspectsAmong(residents, querying);
    for (const [index, name] of suspects.entries())
      this.#wards.set(name, suspects.length > ALONE_AT_ONCE_MAX ? `${processId} ${index % 2}` : name);
    return suspects;
  }

  pardon(name: string): void {
    this.#wards.delete(name);
    this.#lostAt.delete(name);
  }

  #suspectsAmong(names: string[], querying: ReadonlySet<string>): string[] {
    const busy = names.filter((name) => querying.has(name));
    if (busy.length > 0) return busy;
    const now = performance.now();
    const relapsed = names.filter((name) => now - (this.#lostAt.get(name) ?? Number.NEGATIVE_INFINITY) < RELAPSE_MS);
    for (const name of names) this.#lostAt.set(name, now);
    return relapsed;
  }
}
