/** A folder, or a prefix in a bucket. Names are relative to it, with `/` between their parts. A file is whole or absent. */
export interface FileStore {
  /** For messages. */
  readonly place: string;
  /** Every file under a folder, which is empty or ends in `/`. */
  list(folder: string): Promise<string[]>;
  has(name: string): Promise<boolean>;
  /** Null if there is no such file. */
  read(name: string): Promise<string | null>;
  /** False if the name is taken. */
  create(name: string, text: string): Promise<boolean>;
  /** To a name that no reader looks at. */
  upload(path: string, name: string): Promise<void>;
  /** False if there is no such file. */
  download(name: string, path: string): Promise<boolean>;
  /** Does nothing if `from` has gone, so that it can be repeated. */
  move(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
  close(): void;
}
